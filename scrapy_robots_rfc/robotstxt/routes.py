"""What a fetch of robots.txt borrows from a page request, to travel as the page does.

A site may be reachable only through the page's proxy, or may show its file only with
the page's login. And the site must not see an address that the page would keep from it.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from scrapy import Request
from w3lib.http import basic_auth_header

from .._scrapy.meta import has_proxy_from_environment, own_proxy
from ..crawl.context import CrawlContext
from ..crawl.identity import USER_AGENT
from ..crawl.marks import original_url
from ..protocol.origins import Origin, origin_of
from . import borrowing, cookies
from .plugins import (
    ROTATING_PROXY,
    SPLASH_PROCESSED,
    Plugins,
    browser_meta,
    is_for_splash,
    is_plugins_key,
)

AUTHORIZATION = b"Authorization"
_OWN_ORIGIN_HEADERS = (AUTHORIZATION, b"Host")

Headers = dict[bytes, list[bytes]]


class Stage(Enum):
    """How far the request that needs the rules has come."""

    NEW = auto()
    # Every middleware has let the request pass.
    PREPARED = auto()
    # A browser is loading it. The request takes up its download slot and its host's
    # turn, so the fetch of robots.txt must do without those.
    IN_BROWSER = auto()


class Borrowed(NamedTuple):
    """Some of a page request's meta and headers."""

    meta: dict[str, Any]
    headers: Headers

    def with_meta(self, meta: Mapping[str, Any]) -> "Borrowed":
        return Borrowed({**self.meta, **meta}, self.headers)

    def without_keys(self, keys: frozenset[str]) -> "Borrowed":
        meta = {key: value for key, value in self.meta.items() if key not in keys}
        return Borrowed(meta, self.headers)


class Route(NamedTuple):
    """One way to ask for robots.txt."""

    # What is sent to the origin itself. This has the page's login.
    home: Borrowed
    # What is sent to any other origin that the fetch is redirected to.
    abroad: Borrowed
    proxy: Borrowed
    user_agent: Headers
    # The route has nothing that a request without meta or headers would lack.
    bare: bool
    # The fetch goes past the middlewares. They have prepared the page that it copies.
    direct: bool
    in_browser: bool
    # The page has meta that the route lacks, so the two may be sent different ways.
    partial: bool
    # The borrowed keys that may be nothing but the spider's data.
    data_keys: frozenset[str] = frozenset()
    # The project has middlewares of its own, which may read those keys.
    has_own_middlewares: bool = False
    # The page is one of this origin's, even if it is sent through a gateway.
    is_own_site: bool = True
    # Scrapy puts this login on every request, but it is meant for Splash alone.
    splash_login: bytes | None = None
    # The page's cookies, which are sent only to the origin itself.
    cookies: tuple[bytes, ...] = ()

    @property
    def key(self) -> int:
        """Tells routes apart, without keeping a password alive.

        It is the same for routes that differ only in the User-Agent, in the values of
        their cookies, or in data that no middleware is likely to choose a way by.
        """
        meta = self.home.meta
        if self.data_keys:
            meta = self.home.without_keys(self.data_keys).meta
            if self.has_own_middlewares:
                for key in sorted(self.spiders_keys):
                    meta[key] = borrowing.as_mode(self.home.meta[key])
        parts = (meta, self.home.headers, *self.proxy, self.direct, bool(self.cookies))
        return hash(repr(parts))

    @property
    def spiders_keys(self) -> frozenset[str]:
        """Those of ``data_keys`` that Scrapy has not set by itself."""
        return self.data_keys - borrowing.HISTORY_META

    def with_meta(self, meta: Mapping[str, Any]) -> "Route":
        home = self.home.with_meta(meta)
        abroad = self.abroad.with_meta(meta)
        return self._replace(home=home, abroad=abroad)

    def to_another_origin(self) -> "Route":
        """No middleware has agreed to that origin, and no login is meant for it."""
        return self._replace(
            home=self.abroad, cookies=(), direct=False, is_own_site=False
        )

    def without_login(self) -> "Route":
        """The project's own keys stay, even those that look like a login."""
        headers = dict(self.home.headers)
        headers.pop(AUTHORIZATION, None)
        meta = {}
        for key, value in self.home.meta.items():
            if key not in borrowing.LOGIN_META and not is_plugins_key(key):
                meta[key] = value
        return self._replace(home=Borrowed(meta | self.abroad.meta, headers))

    def without_data(self, proxy: Borrowed) -> "Route | None":
        """Return None if leaving out the spider's data would change nothing.

        ``proxy`` is the one that the middlewares picked when they had the data.
        """
        if not (self.has_own_middlewares and self.spiders_keys):
            return None
        return self._replace(
            home=self.home.without_keys(self.data_keys),
            abroad=self.abroad.without_keys(self.data_keys),
            proxy=proxy,
            data_keys=frozenset(),
            partial=True,
        )

    def is_pooled(self, request: Request) -> bool:
        """Whether a middleware has picked the request's proxy, and may pick another."""
        if not request.meta.get("proxy"):
            return False
        if ROTATING_PROXY in request.meta:
            return True
        is_pages_own = "proxy" in self.proxy.meta
        return not is_pages_own and not has_proxy_from_environment(request)


class RouteFinder:
    """Works out the routes that a page request offers. It has no state of its own."""

    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._client = context.scrapy.client
        self._plugins = Plugins(context.crawler.settings)

    def routes_of(
        self, origin: Origin, request: Request, stage: Stage, *, direct: bool
    ) -> Iterator[Route]:
        """Yield the routes to the origin's robots.txt, in the order to try them.

        The request may be for another origin, such as one that redirected to this one.
        """
        if direct and stage is Stage.NEW:
            # Only a page that the middlewares have prepared shows a way past them.
            return
        at_home = origin_of(request.url) == origin
        route = self._route_of(origin, request, stage, at_home=at_home, direct=direct)
        yield from self._for_each_client(route, request)
        if not at_home:
            return

        # Cookies come last, since few sites need them, and since the file that they get
        # may be one that other requests would not be shown.
        url = origin.robots_url
        jar = self._context.scrapy.cookie_jar(request)
        session = (*cookies.from_jar(jar, url), *cookies.from_request(request, url))
        if session:
            route = route._replace(cookies=session, bare=False)
            yield self._for_each_client(route, request)[0]

    def _route_of(
        self,
        origin: Origin,
        request: Request,
        stage: Stage,
        *,
        at_home: bool,
        direct: bool,
    ) -> Route:
        context = self._context
        is_own_site = at_home or origin_of(original_url(request) or "") == origin
        keys = borrowing.keys_to_borrow(context, origin, request, at_home=at_home)
        logins = borrowing.logins_among(context, keys)
        abroad = self._borrow(request, keys - logins, login=False)
        if at_home:
            home = self._borrow(request, keys, login=True)
        elif is_own_site:
            # The page is on its way to a gateway, whose login it may have by now.
            home = self._borrow(request, keys - borrowing.LOGIN_META, login=False)
        else:
            home = abroad

        proxy = proxy_of(request, prepared=direct)
        has_meta = not borrowing.HISTORY_META.issuperset(home.meta)
        return Route(
            home,
            abroad,
            proxy,
            user_agent=_headers(request, [USER_AGENT]),
            bare=not (has_meta or home.headers or proxy.meta or proxy.headers),
            direct=direct,
            in_browser=stage is Stage.IN_BROWSER,
            partial=borrowing.leaves_out_keys(request, home.meta),
            data_keys=borrowing.data_among(context, keys.intersection(home.meta)),
            has_own_middlewares=context.scrapy.has_own_middlewares,
            is_own_site=is_own_site,
            splash_login=self._splash_login(request, at_home=at_home),
        )

    def _borrow(self, request: Request, keys: set[str], *, login: bool) -> Borrowed:
        meta = self._plugins.meta_to_borrow(request.meta, login=login)
        for key in sorted(keys):
            meta[key] = request.meta[key]
        if not login:
            return Borrowed(meta, {})

        headers = _headers(request, _OWN_ORIGIN_HEADERS)
        if self._client.sends_userinfo and "@" in request.url:
            url = urlsplit(request.url)
            if url.username:
                user = unquote(url.username)
                password = unquote(url.password or "")
                credentials = basic_auth_header(user, password, "utf-8")
                headers.setdefault(AUTHORIZATION, [credentials])
        return Borrowed(meta, headers)

    def _splash_login(self, request: Request, *, at_home: bool) -> bytes | None:
        """Return the spider's login, if the page would send it to Splash alone."""
        if not is_for_splash(request.meta):
            return None
        if at_home and SPLASH_PROCESSED in request.meta:
            # The robots.txt is that of the Splash server itself.
            return None
        spider = self._context.crawler.spider
        user = getattr(spider, "http_user", "")
        password = getattr(spider, "http_pass", "")
        if user or password:
            return basic_auth_header(user, password)
        return None

    def _for_each_client(self, route: Route, request: Request) -> list[Route]:
        """With scrapy-playwright, a route can be taken by a plain client or a browser.

        A browser shows a text file less faithfully, so it comes second where it can.
        """
        if not self._client.has_browser:
            return [route]
        by_browser = route.with_meta(browser_meta(request))
        is_asked_for = "playwright" in self._context.config.fetch_meta
        if is_asked_for or self._plugins.browser_has_own_network(request):
            return [by_browser]
        by_plain_client = route.with_meta({"playwright": False})
        if request.meta.get("playwright") is False:
            return [by_plain_client]
        return [by_plain_client, by_browser._replace(bare=False)]


def proxy_of(request: Request, *, prepared: bool) -> Borrowed:
    """Pass ``prepared`` if the request that borrows the proxy skips the middlewares."""
    meta, header_names = own_proxy(request, prepared=prepared)
    if ROTATING_PROXY in request.meta:
        # scrapy-rotating-proxies has picked the proxy, and with this it picks again.
        meta[ROTATING_PROXY] = request.meta[ROTATING_PROXY]
    return Borrowed(meta, _headers(request, header_names))


def _headers(request: Request, names: Iterable[bytes]) -> Headers:
    headers = request.headers
    if not headers:
        return {}
    return {name: list(headers.getlist(name)) for name in names if name in headers}
