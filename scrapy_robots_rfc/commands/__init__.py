"""The ``scrapy robots`` command, with plan, check, filter, changes and lint.

Start at ``options.py``, which lists the actions, and at ``robots.py``, which Scrapy
calls. ``actions.py`` then hands over to the module that is named for the action. The
other modules serve those five:

- ``project`` reads the settings, with those of a spider. ``wiring`` warns where a crawl
  with them would differ.
- ``sources`` gives URLs to ``check`` and ``plan``. They come from ``lists``, ``tables``
  and ``table_layout``, or from a spider's ``start_urls`` or a site's ``sitemaps``.
- ``inputs``, ``urls`` and ``dates`` read what else the user gives.
- ``session`` and ``batches`` run a crawl, for an action that has to fetch robots.txt.
- ``judging`` gets the verdicts, in the same way for every action.
- ``tally`` adds them up for ``plan``.
- ``feed_file``, ``feed_rows`` and ``feed_tables`` read for ``filter``, and ``dropped``
  writes what it leaves out.
- ``history`` reads the archive, and ``refetch`` adds to it.
- ``results``, ``plan_output`` and ``terminal`` print.

The package's ``__init__.py`` says why some imports here are inside functions.
"""
