"""Every use of Scrapy that goes beyond its documented API.

When a new Scrapy breaks this package, the fix belongs here. ``checks.py`` tries these
uses when a spider opens, and docs/dev/architecture.md lists them with their reasons.

Other folders do import Scrapy's public classes, and helpers from ``scrapy.utils``. The
loss of such a name shows at once, as an ImportError that names Scrapy's version.
"""
