from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.http import Response

from scrapy_robots_rfc import RobotsAwareSpider, page_directives

from ..links import LINKS


class AwareSpider(RobotsAwareSpider):
    """Asks before it follows a link, and keeps no page that says noindex."""

    name = "aware"
    site = "http://127.0.0.1:8309"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(f"{self.site}/")

    async def parse(self, response: Response) -> AsyncIterator[Any]:
        directives = page_directives(response, self.settings["USER_AGENT"])
        if "noindex" not in directives:
            usage = await self.robots.usage(response.url)
            yield {"url": response.url, "usage": usage}

        for link in LINKS.extract_links(response):
            verdict = await self.robots.check(link.url)
            if verdict.allowed:
                yield response.follow(link)
            else:
                why = verdict.line_text or str(verdict.reason)
                self.logger.info("Leaving %r alone: %r", link.url, why)
