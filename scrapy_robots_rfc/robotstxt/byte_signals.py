"""Tells each download of robots.txt of its headers and bytes as they arrive."""

from collections.abc import Sized

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers

from .._scrapy.wrappers import StopFilter
from ..crawl.marks import is_robots_fetch
from ..crawl.timing import Stopwatch
from .download import download_of


class ByteSignals:
    """Listens to Scrapy's signals only while any of ``downloads`` are under way.

    Scrapy sends the signals for every page too, and each handler costs time. So does
    connecting one, so the handlers stay until the next tick without a download.
    """

    def __init__(
        self, crawler: Crawler, stopwatch: Stopwatch, downloads: Sized
    ) -> None:
        self._signals = crawler.signals
        self._stopwatch = stopwatch
        self._downloads = downloads
        self._is_connected = False
        handlers = (_headers_received, _bytes_received)
        self._stop_filter = StopFilter(crawler, is_robots_fetch, handlers)

    def connect(self) -> None:
        """Call this before each download."""
        if self._is_connected:
            return
        self._is_connected = True
        self._stop_filter.switch_on()
        self._signals.connect(_headers_received, signals.headers_received)
        self._signals.connect(_bytes_received, signals.bytes_received)
        self._stopwatch.add_listener(self._disconnect_if_idle)

    def _disconnect_if_idle(self) -> None:
        if self._downloads:
            return
        self._is_connected = False
        self._stopwatch.remove_listener(self._disconnect_if_idle)
        self._stop_filter.switch_off()
        self._signals.disconnect(_headers_received, signals.headers_received)
        self._signals.disconnect(_bytes_received, signals.bytes_received)


def _headers_received(headers: Headers, request: Request) -> None:
    download = download_of(request)
    if download:
        download.receive_headers(headers)


def _bytes_received(data: bytes, request: Request) -> None:
    download = download_of(request)
    if download:
        download.receive_bytes(data)
