"""The crawl of ``sitemap``, with Scrapy's SitemapSpider."""

from scrapy.spiders import SitemapSpider

from . import run
from .sitemap import Measured


class BuiltIn(Measured, SitemapSpider):
    pass


if __name__ == "__main__":
    run(BuiltIn)
