"""Downloader middlewares of the kinds that real projects have."""

import asyncio
import json
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, urlsplit
from urllib.request import Request as PlainRequest
from urllib.request import urlopen

from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse

from .crawling import OURS, Component
from .sites import reply

KEY = "s3cr3t-key"


def beside(middleware, priority=543):
    return {"DOWNLOADER_MIDDLEWARES": {**OURS, middleware: priority}}


def fetch_plainly(url):
    """The final URL, the status and the body. Redirects are followed."""
    try:
        with urlopen(
            PlainRequest(url, headers={"User-Agent": "TestBot/1.0"})
        ) as answer:
            return answer.url, answer.status, answer.read()
    except HTTPError as error:
        with error:
            return error.url, error.status, error.read()


def gateway_route(handler):
    """For a site that stands for a scraping API. Its path is /fetch."""
    _, status, body = fetch_plainly(parse_qs(urlsplit(handler.path).query)["url"][0])
    reply(body, status)(handler)


class Gateway(Component):
    """Sends everything by way of the site in the setting GATEWAY."""

    def address(self, request):
        gateway = self.crawler.settings["GATEWAY"]
        if not request.url.startswith(gateway):
            return f"{gateway}/fetch?api_key={KEY}&url={quote(request.url, safe='')}"
        return None

    def process_request(self, request):
        return request.replace(url=url) if (url := self.address(request)) else None


class GatewayInPlace(Gateway):
    def process_request(self, request):
        if url := self.address(request):
            request._set_url(url)


class LikeSplash(Gateway):
    """It exempts its own request, and gives the response the URL that was asked for."""

    def process_request(self, request):
        if url := self.address(request):
            return request.replace(
                url=url,
                meta={**request.meta, "dont_obey_robotstxt": True, "for": request.url},
            )
        return None

    def process_response(self, request, response):
        return response.replace(url=request.meta["for"])


class LikeSelenium:
    """Fetches by itself, and follows redirects."""

    async def process_request(self, request):
        url, status, body = await asyncio.to_thread(fetch_plainly, request.url)
        return HtmlResponse(url, status=status, body=body)


class OnlyHtml:
    def process_response(self, request, response):
        if b"html" not in response.headers.get("Content-Type", b""):
            raise IgnoreRequest("not HTML")
        return response


class No404:
    def process_response(self, request, response):
        if response.status == 404:
            raise IgnoreRequest("not found")
        return response


class NoTextFiles:
    def process_request(self, request):
        if request.url.endswith(".txt"):
            raise IgnoreRequest("no text files")


class Copies:
    def process_request(self, request):
        copy = request.replace(meta={**request.meta, "copied": True}, dont_filter=True)
        return None if request.meta.get("copied") else copy


class Serialises:
    def process_request(self, request):
        request.meta.update(json.loads(json.dumps(request.meta)))


class EmptyPageOnError:
    def process_exception(self, request, exception):
        return (
            None
            if isinstance(exception, IgnoreRequest)
            else HtmlResponse(request.url, body=b"")
        )


class ProxyByHost(Component):
    def process_request(self, request):
        request.meta["proxy"] = self.crawler.settings["PROXIES"][
            urlsplit(request.url).hostname
        ]


class SetsUserAgent(Component):
    def process_request(self, request):
        request.headers["User-Agent"] = self.crawler.settings["USER_AGENT"]
