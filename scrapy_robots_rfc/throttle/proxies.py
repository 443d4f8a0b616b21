"""What the back-off must know of proxies.

If a host is reached in only one way, a refusal concerns the whole host. If it is
reached by several proxies, a refusal may concern only one, and a request can try
another.
"""

from collections import Counter, OrderedDict
from hashlib import sha256

from scrapy import Request

from ..reporting.text import without_credentials
from .request_state import RequestState

# This stands for the proxy of a request that has none.
DIRECT = ""
# After so many requests to a host by one proxy, we take that proxy for the only one.
ENOUGH = 8

# A request that has met a pausing proxy this often waits for that proxy.
TURNS_BACK = 6
# These two hold instead once the project is known to rotate its proxies. The first is
# for a request whose proxy a middleware picked, and the second for any other.
TURNS_BACK_IN_ROTATION = 100
TURNS_BACK_WITH_OWN_PROXY = 2

_SEVERAL = "several"


def proxy_of(request: Request) -> str:
    """Return a name for the request's proxy.

    A gateway tells its exits apart by the login, so the login is a part of the name.
    """
    proxy = request.meta.get("proxy")
    if not proxy:
        return DIRECT
    login = request.headers.get(b"Proxy-Authorization")
    if login:
        return f"{proxy} {sha256(login).hexdigest()}"
    return str(proxy)


def was_picked(page: RequestState) -> bool:
    """Whether a middleware gave the request its proxy.

    Scrapy's HttpProxyMiddleware moves the login to a header, and that does not count.
    """
    proxy = page.request.meta.get("proxy")
    return without_credentials(str(proxy)) != without_credentials(str(page.own_proxy))


def drop_picked_proxy(page: RequestState, request: Request) -> None:
    """Take a picked proxy off ``request``, which is the page's own or its retry.

    Some middlewares pick a proxy only for a request that has none.
    """
    if was_picked(page) and proxy_of(request) == proxy_of(page.request):
        request.meta.pop("proxy", None)


class ProxyHistory:
    """Owns the record of how the latest hosts were reached.

    The record stays empty in a crawl without proxies.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        # For each host, its one proxy or else _SEVERAL, and its number of requests.
        self._by_host: OrderedDict[str, tuple[str, int]] = OrderedDict()

    def note(self, host: str, proxy: str) -> None:
        if proxy == DIRECT and not self._by_host:
            return
        known, count = self._by_host.pop(host, (proxy, 0))
        if proxy != known:
            known = _SEVERAL
        self._by_host[host] = (known, count + 1)
        if len(self._by_host) > self._size:
            self._by_host.popitem(last=False)

    def has_one_way(self, host: str) -> bool:
        proxy, count = self._by_host.get(host, (DIRECT, 0))
        if proxy == DIRECT:
            return True
        return proxy != _SEVERAL and count >= ENOUGH


class Detours:
    """Owns the record of one host's requests that have met a pausing proxy.

    Such a request passes the middlewares anew, in the hope of getting another proxy.
    When that hope fails, the request waits for the proxy that it has.
    """

    def __init__(self) -> None:
        # A request that was turned back has had an answer by another proxy. So the
        # middlewares pick anew each time, and do not tie a request to one proxy.
        self._rotates = False
        # The keys of these two are URLs.
        self._turns_back: Counter[str] = Counter()
        self._awaited: dict[str, str] = {}

    def awaited_proxy(self, url: str) -> str | None:
        return self._awaited.get(url)

    def turn_back(self, page: RequestState, proxy: str) -> bool:
        """Return True if the request is to try for another proxy, and not to wait."""
        url = page.request.url
        self._turns_back[url] += 1
        if self._turns_back[url] < self._most_turns_back(page):
            drop_picked_proxy(page, page.request)
            return True
        self._awaited[url] = proxy
        return False

    def note_answer(self, url: str, *, by_free_proxy: bool) -> None:
        """``by_free_proxy`` says that the answer came by a proxy that has no pause."""
        turns_back = self._turns_back.pop(url, 0)
        if turns_back and by_free_proxy:
            self._rotates = True
        self._awaited.pop(url, None)

    def _most_turns_back(self, page: RequestState) -> int:
        if was_picked(page):
            return TURNS_BACK_IN_ROTATION if self._rotates else TURNS_BACK
        return TURNS_BACK_WITH_OWN_PROXY if self._rotates else 0
