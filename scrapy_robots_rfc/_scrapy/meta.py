"""The meta keys that Scrapy's own middlewares keep to themselves."""

from typing import Any

from scrapy import Request
from scrapy.http import Response

# HttpProxyMiddleware sets this when it takes the proxy from the environment.
_FROM_ENVIRONMENT = "_scheme_proxy"
# It moves a proxy's credentials to a header, and notes here whose they are.
_CREDENTIALS_FOR = "_auth_proxy"
# HttpCacheMiddleware keeps its copy here while it asks whether that is still good.
_STALE_COPY = "cached_response"

PRIVATE_PROXY_KEYS = frozenset({_FROM_ENVIRONMENT, _CREDENTIALS_FOR})
# These concern one page alone, so no other request should be given them.
PRIVATE_PAGE_KEYS = frozenset({"_callback", "_depth", "_dont_cache", _STALE_COPY})


def own_proxy(
    request: Request, *, prepared: bool = False
) -> tuple[dict[str, Any], list[bytes]]:
    """Return the meta and the names of the headers that make up a request's proxy.

    A proxy from the environment is left out, so that HttpProxyMiddleware picks it
    again. Pass ``prepared`` for a request that will not go through that middleware.
    """
    meta = request.meta
    if _FROM_ENVIRONMENT in meta and not prepared:
        return {}, []
    # Without the second key, HttpProxyMiddleware would leave the credentials in the
    # header when another proxy is chosen.
    proxy = {key: meta[key] for key in ("proxy", _CREDENTIALS_FOR) if key in meta}
    return proxy, [b"Proxy-Authorization"]


def has_proxy_from_environment(request: Request) -> bool:
    return _FROM_ENVIRONMENT in request.meta


def is_proxy_bound(request: Request) -> bool:
    """Whether it is known which proxy the request's Proxy-Authorization is for."""
    return _CREDENTIALS_FOR in request.meta


def stale_copy(request: Request) -> Response | None:
    """Return the response that Scrapy's HTTP cache is revalidating with ``request``."""
    return request.meta.get(_STALE_COPY)
