"""Reads the headers of Scrapy's requests and responses."""

from time import time as unix_time

from scrapy.http import Headers, Response

from ..protocol.access import retry_after_of, timestamp_of


def header_of(headers: Headers, name: bytes) -> str:
    """Return all values of a header as one text, which is empty if there is none."""
    if name not in headers:
        return ""
    return b",".join(headers.getlist(name)).decode("latin-1")


def seconds_to_retry(response: Response) -> float:
    """Return the seconds that Retry-After asks for, or 0.

    A date in that header is by the site's own clock, which may differ from ours.
    """
    sites_time = timestamp_of(header_of(response.headers, b"Date"))
    retry_after = header_of(response.headers, b"Retry-After")
    return retry_after_of(retry_after, sites_time or unix_time())
