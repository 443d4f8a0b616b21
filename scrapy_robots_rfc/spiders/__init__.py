"""Spiders that ask robots.txt.

- ``aware`` gives a spider ``self.robots``.
- ``sitemap`` is the sitemap spider, whose callbacks hand their work to ``finder``.
- ``finder`` takes the steps of a site's search, of which ``search`` keeps the books.
- ``reader`` turns one sitemap into requests, with ``listing`` for its entries and
  ``nesting`` for the limits on indexes.
- ``trail`` is what those requests carry, and ``sitemap_log`` words the warnings.

The package's ``__init__.py`` says why the parts of a crawl are imported in functions.
"""

from .aware import RobotsAwareSpider, cache_of
from .sitemap import RobotsSitemapSpider

__all__ = ["RobotsAwareSpider", "RobotsSitemapSpider", "cache_of"]
