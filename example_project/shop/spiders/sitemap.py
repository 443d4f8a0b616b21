from collections.abc import Iterator
from typing import Any

from scrapy.http import Response

from scrapy_robots_rfc import RobotsSitemapSpider


class ProductsSpider(RobotsSitemapSpider):
    """Crawls the products in the sitemaps that robots.txt names."""

    name = "sitemap"
    start_urls = ["http://127.0.0.1:8309"]
    sitemap_rules = [("/products/", "parse_product")]

    def parse_product(self, response: Response) -> Iterator[dict[str, Any]]:
        yield {"url": response.url}
