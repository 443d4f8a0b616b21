"""What a request is, and what the other downloader middlewares did with it, as far as its outcome shows."""

from collections.abc import Container
from urllib.parse import urljoin, urlsplit

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response

from ..protocol.origins import Origin, origin_of
from .internals import response_in

# Requests carry these two meta keys through the scheduler's queues, so they are part of what users store.
REWRITTEN = "_robots_rfc_rewritten"
ADDED_KEYS = "_robots_rfc_added"
TOKEN = "_robots_rfc_download"  # the meta key that marks our own requests


def is_robots_fetch(request: Request) -> bool:
    return TOKEN in request.meta


def header_of(headers: Headers, name: bytes) -> str:
    return b",".join(headers.getlist(name)).decode("latin-1") if name in headers else ""


def is_redirect(request: Request, result: Request) -> bool:
    return bool(result.meta.get("redirect_urls")) and result.meta[
        "redirect_urls"
    ] != request.meta.get("redirect_urls")


def redirects_within_host(request: Request, response: Response | Request) -> bool:
    if not (
        isinstance(response, Response)
        and 300 <= response.status < 400
        and b"Location" in response.headers
    ):
        return False
    try:
        target = urlsplit(
            urljoin(request.url, header_of(response.headers, b"Location"))
        )
    except ValueError:
        return False
    return target.hostname == urlsplit(request.url).hostname


def reached_site(request: Request, outcome: Response | Request | Exception) -> bool:
    """For a request that no download handler got: whether a middleware fetched it by itself, as Selenium's do."""
    if isinstance(outcome, Request):
        retried = outcome.meta.get("retry_times", 0) > request.meta.get(
            "retry_times", 0
        )
        return retried or is_redirect(request, outcome)
    response = response_in(outcome) if isinstance(outcome, Exception) else outcome
    return (
        "cached" not in response.flags
        if response
        else not isinstance(outcome, IgnoreRequest)
    )


def mark_rewritten(
    request: Request, original: str, original_keys: Container[str]
) -> None:
    """A middleware has put ``request`` in the place of one for ``original``, as a gateway's or Splash's does."""
    if urlsplit(original)[:2] != urlsplit(request.url)[:2]:
        request.meta[REWRITTEN] = [request.url, original]
        added = [
            key
            for key in request.meta
            if key not in original_keys and isinstance(key, str)
        ]
        request.meta[ADDED_KEYS] = list(
            dict.fromkeys([*request.meta.get(ADDED_KEYS, ()), *added])
        )


def names_site(request: Request, site: Origin) -> bool:
    """Whether the request tells its server of another site, as one to a gateway must."""
    parts = urlsplit(request.url)
    headers = [
        value
        for name, values in request.headers.items()
        if name != b"Referer"
        for value in values
    ]
    return any(
        site.host.encode() in text
        for text in (f"{parts.path}?{parts.query}".encode(), request.body, *headers)
    )


def is_mirror(request: Request, original: str) -> bool:
    """Whether a rewritten request simply asks another site for the same path. That site then serves the page."""
    site = origin_of(original)
    return urlsplit(original)[2:4] == urlsplit(request.url)[2:4] and not (
        site and names_site(request, site)
    )


def original_url(request: Request) -> str | None:
    """The URL that a rewritten request stands for. A redirect or a link that inherits the mark stands for none."""
    mark = request.meta.get(REWRITTEN)
    return mark[1] if mark and mark[0] == request.url else None
