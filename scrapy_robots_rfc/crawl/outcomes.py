"""What a request is, and what the other downloader middlewares did with it, as far as its outcome shows."""

from urllib.parse import urlsplit

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response

from .internals import response_in

# Requests carry this meta key through the scheduler's queues, so it is part of what users store.
REWRITTEN = "_robots_rfc_rewritten"
TOKEN = "_robots_rfc_download"  # the meta key that marks our own requests


def is_robots_fetch(request: Request) -> bool:
    return TOKEN in request.meta


def header_of(headers: Headers, name: bytes) -> str:
    return b",".join(headers.getlist(name)).decode("latin-1") if name in headers else ""


def is_redirect(request: Request, result: Request) -> bool:
    return bool(result.meta.get("redirect_urls")) and result.meta["redirect_urls"] != request.meta.get("redirect_urls")


def reached_site(request: Request, outcome: Response | Request | Exception) -> bool:
    """For a request that no download handler got: whether a middleware fetched it by itself, as Selenium's do."""
    if isinstance(outcome, Request):
        retried = outcome.meta.get("retry_times", 0) > request.meta.get("retry_times", 0)
        return retried or is_redirect(request, outcome)
    response = response_in(outcome) if isinstance(outcome, Exception) else outcome
    return "cached" not in response.flags if response else not isinstance(outcome, IgnoreRequest)


def mark_rewritten(request: Request, original: str) -> None:
    """A middleware has put ``request`` in the place of one for ``original``, as a gateway's or Splash's does."""
    if urlsplit(original)[:2] != urlsplit(request.url)[:2]:
        request.meta[REWRITTEN] = [request.url, original]


def original_url(request: Request) -> str | None:
    """The URL that a rewritten request stands for. A redirect or a link that inherits the mark stands for none."""
    mark = request.meta.get(REWRITTEN)
    return mark[1] if mark and mark[0] == request.url else None
