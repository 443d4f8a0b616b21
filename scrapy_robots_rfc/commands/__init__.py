"""The ``scrapy robots`` command, with its actions ``check``, ``lint`` and ``changes``.

Start at ``robots.py``, which declares the options. ``actions.py`` then hands over to
the module that is named for the action. The other modules serve those three:

- ``inputs``, ``lists``, ``tables``, ``table_layout``, ``urls`` and ``dates`` read what
  the user gives.
- ``session`` and ``batches`` run a crawl, for an action that has to fetch robots.txt.
- ``history`` reads the archive.
- ``results`` and ``terminal`` print.

The package's ``__init__.py`` says why some imports here are inside functions.
"""
