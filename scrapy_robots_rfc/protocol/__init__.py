"""RFC 9309 as pure functions and frozen values: no Scrapy, I/O, logging or clock."""
