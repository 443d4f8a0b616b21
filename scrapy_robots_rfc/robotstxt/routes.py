"""What the fetch of robots.txt borrows from a page request, so that it travels as the page does."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from scrapy import Request
from w3lib.http import basic_auth_header

from .._scrapy.meta import own_proxy
from ..crawl.context import CrawlContext
from ..crawl.identity import USER_AGENT
from ..crawl.marks import original_url
from ..protocol.origins import Origin, origin_of
from ..reporting.secrets import looks_secret
from . import borrowing, cookies
from .plugins import (
    browser_meta,
    has_own_network,
    is_for_splash,
    is_plugins_key,
    plugin_meta,
)

MAX_ROUTES = (
    16  # in one round of tries, and for one copy that is refused or unreachable
)

_AUTHORIZATION = b"Authorization"
_OWN_ORIGIN_HEADERS = (_AUTHORIZATION, b"Host")

Headers = dict[bytes, list[bytes]]


class Stage(Enum):
    """How far the request that needs the rules has come."""

    NEW = auto()
    PREPARED = auto()  # every middleware has let it pass
    IN_BROWSER = auto()  # and it takes up its download slot and its host's turn, which the fetch must do without


class Parts(NamedTuple):
    """Of a request."""

    meta: dict[str, Any]
    headers: Headers


class Route(NamedTuple):
    """One way to ask for robots.txt."""

    home: Parts  # for the origin itself: with the login
    abroad: Parts  # for wherever it redirects
    proxy: Parts
    user_agent: Headers
    bare: bool  # as any request would go
    direct: bool  # past the middlewares, which have prepared the page that lends it
    in_browser: bool
    partial: bool  # the page has meta that it lacks, so the middlewares may send the two different ways
    data_keys: frozenset[str] = (
        frozenset()
    )  # borrowed ones that may be only the spider's data
    has_own_middlewares: bool = False  # which may read those
    is_own_site: bool = True  # The page that lends the route is one of this origin's.
    splash_login: bytes | None = (
        None  # Scrapy puts it on every request, but it is for Splash alone.
    )
    cookies: tuple[bytes, ...] = ()  # the page's, for the origin itself

    @property
    def key(self) -> int:
        """The same for routes that differ only in the User-Agent, a cookie or data. It keeps no credential alive."""
        meta = {
            key: value
            for key, value in self.home.meta.items()
            if key not in self.data_keys
        }
        if self.has_own_middlewares:
            meta |= {
                key: borrowing.as_mode(self.home.meta[key])
                for key in sorted(self._spiders_keys)
            }
        return hash(
            repr((meta, self.home.headers, self.proxy, self.direct, bool(self.cookies)))
        )

    @property
    def _spiders_keys(self) -> frozenset[str]:
        return self.data_keys - borrowing.HISTORY_META

    def without_login(self) -> "Route":
        headers = {
            name: values
            for name, values in self.home.headers.items()
            if name != _AUTHORIZATION
        }
        own_keys = {
            key: value for key, value in self.home.meta.items() if _is_projects_key(key)
        }
        return self._replace(home=Parts(own_keys | self.abroad.meta, headers))

    def without_data(self, proxy: Parts) -> "Route | None":
        """By the proxy that the middlewares picked with the data. None if leaving that out would change nothing."""
        if not (self.has_own_middlewares and self._spiders_keys):
            return None
        home, abroad = (
            Parts(_without(parts.meta, self.data_keys), parts.headers)
            for parts in (self.home, self.abroad)
        )
        return self._replace(
            home=home, abroad=abroad, proxy=proxy, data_keys=frozenset(), partial=True
        )

    def keep_login_safe(self, request: Request, url: str, *, at_home: bool) -> None:
        """``request`` is about to be sent for ``url``. No one who might not see the page's login may read it here."""
        if (
            self.splash_login
            and request.headers.get(_AUTHORIZATION) == self.splash_login
        ):
            del request.headers[_AUTHORIZATION]
        is_elsewhere = not (at_home and self.is_own_site) and origin_of(
            request.url
        ) == origin_of(url)
        if (
            is_elsewhere
            and self.has_own_middlewares
            and not self._spiders_keys.isdisjoint(self.abroad.meta)
        ):
            # A middleware may have made a login of a borrowed key.
            for name in [
                name
                for name in request.headers
                if _is_login_header(name.decode("latin-1"))
            ]:
                del request.headers[name]
        by_proxy = request.url.startswith("http:") and self.is_pooled(request)
        if self.partial and (by_proxy or origin_of(request.url) != origin_of(url)):
            meta, headers = self.home
            from_meta = basic_auth_header(
                meta.get("http_user", ""), meta.get("http_pass", "")
            )
            if request.headers.get(_AUTHORIZATION) in (
                from_meta,
                *headers.get(_AUTHORIZATION, ()),
            ):
                del request.headers[_AUTHORIZATION]

    def is_pooled(self, request: Request) -> bool:
        """Whether a middleware has picked the proxy of ``request``, and may pick another for a retry."""
        picked = "proxy" not in self.proxy.meta and "_scheme_proxy" not in request.meta
        return bool(request.meta.get("proxy")) and (
            picked or "_rotating_proxy" in request.meta
        )


def routes_of(
    context: CrawlContext,
    origin: Origin,
    request: Request,
    stage: Stage,
    *,
    direct: bool,
) -> Iterator[Route]:
    """The ways in which ``request`` could ask for the origin's robots.txt, in the order to try them."""
    if direct and stage is Stage.NEW:
        return
    at_home = origin_of(request.url) == origin
    is_own_site = at_home or origin_of(original_url(request) or "") == origin
    keys = borrowing.keys_to_borrow(context, origin, request)
    logins = borrowing.logins_among(context, keys)
    abroad = _borrow(context, request, keys - logins, login=False)
    if at_home:
        home = _borrow(context, request, keys, login=True)
    else:
        home = (
            _borrow(context, request, keys - borrowing.LOGIN_META, login=False)
            if is_own_site
            else abroad
        )
    lacks = request.meta.keys() - {
        *home.meta,
        *borrowing.PAGE_META,
        *borrowing.PROXY_META,
    }
    is_for_site = is_for_splash(request.meta) and not (
        at_home and "_splash_processed" in request.meta
    )
    proxy = proxy_of(request, prepared=direct)
    route = Route(
        home,
        abroad,
        proxy,
        _headers(request, [USER_AGENT]),
        bare=not any((home.meta.keys() - borrowing.HISTORY_META, home.headers, *proxy)),
        direct=direct,
        in_browser=stage is Stage.IN_BROWSER,
        partial=any(not str(key).startswith("_") for key in lacks),
        data_keys=borrowing.data_among(context, keys & home.meta.keys()),
        has_own_middlewares=context.scrapy.has_own_middlewares,
        is_own_site=is_own_site,
        splash_login=_spiders_login(context) if is_for_site else None,
    )
    yield from _by_each_client(context, route, request)
    # Last, since few sites need them, and the file is then one that other requests may not be shown.
    url, jar = origin.robots_url, context.scrapy.cookie_jar(request)
    if at_home and (
        session := (*cookies.from_jar(jar, url), *cookies.from_request(request, url))
    ):
        yield _by_each_client(
            context, route._replace(cookies=session, bare=False), request
        )[0]


def _by_each_client(
    context: CrawlContext, route: Route, request: Request
) -> list[Route]:
    if not context.scrapy.client.has_browser:
        return [route]
    # A browser shows a text file less faithfully than a plain client, so it comes second where it can.
    plain, browser = (
        _with_meta(route, {"playwright": False}),
        _with_meta(route, browser_meta(request)),
    )
    if (
        has_own_network(request, context.crawler.settings)
        or "playwright" in context.config.fetch_meta
    ):
        return [browser]
    return (
        [plain]
        if request.meta.get("playwright") is False
        else [plain, browser._replace(bare=False)]
    )


def proxy_of(request: Request, *, prepared: bool) -> Parts:
    meta, names = own_proxy(request, prepared=prepared)
    if (
        "_rotating_proxy" in request.meta
    ):  # scrapy-rotating-proxies picked it, and will pick again
        meta["_rotating_proxy"] = request.meta["_rotating_proxy"]
    return Parts(meta, _headers(request, names))


def _is_projects_key(key: str) -> bool:
    return key not in borrowing.LOGIN_META and not is_plugins_key(key)


def _is_login_header(name: str) -> bool:
    is_for_proxy = any(word in name.lower() for word in ("proxy", "crawlera", "zyte"))
    return looks_secret(name) and not is_for_proxy


def _without(meta: dict[str, Any], keys: frozenset[str]) -> dict[str, Any]:
    return {key: value for key, value in meta.items() if key not in keys}


def _spiders_login(context: CrawlContext) -> bytes | None:
    user, password = (
        getattr(context.crawler.spider, name, "") for name in ("http_user", "http_pass")
    )
    return basic_auth_header(user, password) if user or password else None


def _borrow(
    context: CrawlContext, request: Request, keys: set[str], *, login: bool
) -> Parts:
    meta = {key: request.meta[key] for key in sorted(keys)}
    headers = _headers(request, _OWN_ORIGIN_HEADERS) if login else {}
    if login and "@" in request.url and context.scrapy.client.sends_userinfo:
        url = urlsplit(request.url)
        if url.username:
            credentials = basic_auth_header(
                unquote(url.username), unquote(url.password or ""), "utf-8"
            )
            headers.setdefault(_AUTHORIZATION, [credentials])
    return Parts(
        plugin_meta(request.meta, context.crawler.settings, login=login) | meta, headers
    )


def _headers(request: Request, names: Iterable[bytes]) -> Headers:
    return {
        name: list(request.headers.getlist(name))
        for name in names
        if name in request.headers
    }


def _with_meta(route: Route, meta: Mapping[str, Any]) -> Route:
    home, abroad = (
        Parts({**parts.meta, **meta}, parts.headers)
        for parts in (route.home, route.abroad)
    )
    return route._replace(home=home, abroad=abroad)


class Routes:
    """Owns the routes that the requests waiting for one lookup offer, and which of them have been tried."""

    def __init__(
        self,
        routes_of: Callable[..., Iterator[Route]],
        tried: Iterable[int],
        *,
        direct: bool,
    ) -> None:
        self._routes_of = routes_of
        self._offers: list[tuple[Request, Stage]] = []
        self._looked_at = 0  # how many of them; most lookups need only the first
        self._used: deque[Route] = deque()
        self._direct = direct
        self.tried = set(tried)

    def offer(self, request: Request, stage: Stage) -> None:
        self._offers.append((request, stage))

    def go_direct(self) -> None:
        """The middlewares drop our request, so only a way past them is of any use."""
        self._direct, self._looked_at = True, 0
        self._used.clear()

    def untried(self) -> Route | None:
        while self._looked_at < len(self._offers):
            for route in self._routes_of(
                *self._offers[self._looked_at], direct=self._direct
            ):
                if (key := route.key) not in self.tried:
                    self.tried.add(key)
                    self._used.append(route)
                    return route
            self._looked_at += 1
        return None

    def without_login(self) -> Route | None:
        """A login can be wrong for robots.txt, as one is that signs the page's URL."""
        return self._if_untried(self._used[0].without_login() if self._used else None)

    def without_data(self, proxy: Parts) -> Route | None:
        """The spider's data can make a middleware treat robots.txt as it would that one page."""
        return self._if_untried(
            self._used[0].without_data(proxy) if self._used else None
        )

    def _if_untried(self, route: Route | None) -> Route | None:
        if not route or route.key in self.tried:
            return None
        self.tried.add(route.key)
        return route

    def next(self) -> Route:
        """An untried one, or else each of the others in turn."""
        if route := self.untried():
            return route
        if (
            not self._used
        ):  # the route that was new has gone since, as one with a cookie can
            self._used.append(
                next(self._routes_of(*self._offers[0], direct=self._direct))
            )
        self._used.rotate(-1)
        return self._used[-1]
