"""The ``scrapy robots`` command."""
