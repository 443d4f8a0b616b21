"""What a response to a request for robots.txt is, and whether it is the site's own."""

import math
import time

from scrapy import Request
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from ..crawl.headers import header_of
from ..protocol import access
from ..protocol.compression import UndecodableBody, codings_of, is_gzip, unpacked
from .errors import DataLoss

# A proxy or an API sets one of these headers on an error of its own.
_PROXY_ERRORS = (b"X-Squid-Error", b"X-Crawlera-Error", b"Zyte-Error-Type")
_PROXY_WANTS_LOGIN = 407


def is_outage(response: Response) -> bool:
    return is_proxys_own(response) or access.is_outage(response.status)


def is_proxys_own(response: Response) -> bool:
    """Whether the response shows that the request has not got through to the site."""
    if response.status < 400:
        return False
    if response.status == _PROXY_WANTS_LOGIN:
        return True
    return any(name in response.headers for name in _PROXY_ERRORS)


def content_codings(headers: Headers) -> list[str]:
    return codings_of(header_of(headers, b"Content-Encoding"))


def decompressed(response: Response, max_bytes: int) -> Response:
    """Return the response with a plain body of at most ``max_bytes``.

    Scrapy's own middleware has no way to stop early and keep what it has so far.
    """
    is_file = access.is_success(response.status)
    if is_file and "dataloss" in response.flags:
        raise DataLoss("the body broke off")
    is_packed = b"Content-Encoding" in response.headers or is_gzip(response.body)
    if not is_packed and len(response.body) <= max_bytes:
        return response

    try:
        body = unpacked(response.body, content_codings(response.headers), max_bytes)
    except UndecodableBody:
        if is_file:
            raise
        body = b""
    headers = response.headers.copy()
    headers.pop(b"Content-Encoding", None)
    headers.pop(b"Content-Length", None)
    url = response.url
    response_class = responsetypes.from_args(headers=headers, url=url, body=body)
    return response_class(
        url, status=response.status, headers=headers, body=body, flags=response.flags
    )


def age_in_cache(request: Request, response: Response) -> float:
    """Return the seconds since Scrapy's HTTP cache stored the response, or infinity."""
    stored_at = request.meta.get("cache_timestamp")
    if not stored_at:
        stored_at = access.timestamp_of(header_of(response.headers, b"Date"))
    if not stored_at:
        return math.inf
    return max(time.time() - float(stored_at), 0)


def unless_made_up(
    response: Response, received: Response | Exception | None
) -> Response:
    """Choose between the middlewares' ``response`` and what the handler ``received``.

    Some middlewares turn a failure, or the file itself, into an empty page. That page
    would read as a site without rules, so what was received counts instead.
    """
    if received is None or received is response:
        return response
    if isinstance(received, Response):
        if _is_file(received) and not _is_file(response):
            return received
        if not is_outage(received):
            return response

    # The download has failed, but a middleware may have the file from elsewhere.
    if "cached" in response.flags or _has_groups(response):
        return response
    if isinstance(received, Exception):
        raise received
    if access.is_success(response.status) and response.body in (b"", received.body):
        return received
    # A middleware that gets past a challenge by itself brings another answer of the
    # site's, such as its 404.
    return response


def _is_file(response: Response) -> bool:
    return access.is_success(response.status) and _has_groups(response)


def _has_groups(response: Response) -> bool:
    return b"user-agent" in response.body.lower()
