from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response


class PlainSpider(Spider):
    """Follows every link and knows nothing of robots.txt. The middleware does it all."""

    name = "plain"
    site = "http://127.0.0.1:8309"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(
            f"{self.site}/"
        )  # not through start_urls, which would skip the duplicate filter

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url}
        yield from response.follow_all(css="a")
