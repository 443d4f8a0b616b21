from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response

from ..links import LINKS


class PlainSpider(Spider):
    """Follows the links, and leaves robots.txt to the middleware."""

    name = "plain"
    site = "http://127.0.0.1:8309"

    async def start(self) -> AsyncIterator[Request]:
        # A request from start_urls would skip the duplicate filter, and the home page
        # would be fetched again for the first link to it.
        yield Request(f"{self.site}/")

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url}
        yield from response.follow_all(LINKS.extract_links(response))
