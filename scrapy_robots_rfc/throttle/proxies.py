"""Whether a host is reached in one way or in several. A refusal then concerns the whole host, or only one proxy."""

from collections import OrderedDict
from hashlib import sha256

from scrapy import Request

from ..reporting.text import without_credentials
from .request_state import RequestState

DIRECT = ""
ENOUGH = 8  # requests by one proxy, after which we take it for the only one

_SEVERAL = "several"


def proxy_of(request: Request) -> str:
    """A name for the request's proxy. Gateways tell their exits apart by the login, so that is a part of it."""
    if not (proxy := request.meta.get("proxy")):
        return DIRECT
    login = request.headers.get(b"Proxy-Authorization")
    return f"{proxy} {sha256(login).hexdigest()}" if login else str(proxy)


def was_picked(page: RequestState) -> bool:
    """Whether a middleware gave the request its proxy. Scrapy's own only moves the login to a header."""
    proxy = page.request.meta.get("proxy")
    return without_credentials(str(proxy)) != without_credentials(str(page.own_proxy))


def drop_picked_proxy(page: RequestState, request: Request) -> None:
    """Some middlewares pick a proxy only for a request that has none."""
    if was_picked(page) and proxy_of(request) == proxy_of(page.request):
        request.meta.pop("proxy", None)


class ProxyHistory:
    """Owns the record of how the latest hosts were reached. It stays empty in a crawl without proxies."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_host: OrderedDict[str, tuple[str, int]] = (
            OrderedDict()
        )  # the proxy, and its number of requests

    def note(self, host: str, proxy: str) -> None:
        if proxy == DIRECT and not self._by_host:
            return
        known, count = self._by_host.pop(host, (proxy, 0))
        self._by_host[host] = (proxy if proxy == known else _SEVERAL, count + 1)
        if len(self._by_host) > self._size:
            self._by_host.popitem(last=False)

    def has_one_way(self, host: str) -> bool:
        proxy, count = self._by_host.get(host, (DIRECT, 0))
        return proxy == DIRECT or (proxy != _SEVERAL and count >= ENOUGH)
