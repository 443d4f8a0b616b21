"""Keeps a page's login from anyone who would not have seen it with the page itself.

Middlewares turn meta into headers, so the last look is at a request about to be sent.
"""

from scrapy import Request
from w3lib.http import basic_auth_header

from ..protocol.origins import origin_of
from ..reporting.secrets import looks_secret
from .routes import AUTHORIZATION, Route

# A header with one of these words in its name is a login for a proxy, not for a site.
_PROXY_WORDS = ("proxy", "crawlera", "zyte")


def remove_unsafe_logins(
    request: Request, route: Route, url: str, *, at_home: bool
) -> None:
    """``url`` is what we asked for, and ``request`` what the middlewares made of it."""
    headers = request.headers
    if route.splash_login and headers.get(AUTHORIZATION) == route.splash_login:
        del headers[AUTHORIZATION]

    is_pages_site = at_home and route.is_own_site
    is_at_risk = not is_pages_site and _may_make_logins(route)
    # A gateway may need a secret header, but another site must not get one.
    if is_at_risk and not _goes_to_gateway(request, url):
        _remove_secret_headers(request)

    if route.partial:
        # The middlewares may have sent this request another way than the page. A proxy
        # can read plain HTTP, and a gateway can read everything.
        proxy_can_read = request.url.startswith("http:") and route.is_pooled(request)
        if proxy_can_read or _goes_to_gateway(request, url):
            _remove_pages_login(request, route)


def _goes_to_gateway(request: Request, url: str) -> bool:
    return origin_of(request.url) != origin_of(url)


def _may_make_logins(route: Route) -> bool:
    """Whether a middleware could make a login of a key that is sent to other sites."""
    if not route.has_own_middlewares:
        return False
    return not route.spiders_keys.isdisjoint(route.abroad.meta)


def _remove_secret_headers(request: Request) -> None:
    for raw_name in list(request.headers):
        if is_sites_secret(raw_name.decode("latin-1")):
            del request.headers[raw_name]


def is_sites_secret(header: str) -> bool:
    is_for_proxy = any(word in header.lower() for word in _PROXY_WORDS)
    return looks_secret(header) and not is_for_proxy


def _remove_pages_login(request: Request, route: Route) -> None:
    """An Authorization header that a middleware has made of something else stays."""
    meta, headers = route.home
    from_meta = basic_auth_header(meta.get("http_user", ""), meta.get("http_pass", ""))
    pages_logins = [from_meta, *headers.get(AUTHORIZATION, ())]
    if request.headers.get(AUTHORIZATION) in pages_logins:
        del request.headers[AUTHORIZATION]
