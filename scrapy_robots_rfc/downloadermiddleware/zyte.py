"""Keeps Zyte API from following redirects, since we could not judge where they lead.

scrapy-zyte-api is not imported. It reads its parameters from the meta and the settings.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from .._scrapy.internals import Send

# With the first key, a request gives the API's parameters itself. With the second, the
# plugin works them out from the request.
_RAW = "zyte_api"
_AUTOMATIC = "zyte_api_automap"

# With any of these parameters, the API uses its browser or extracts data. It then
# follows redirects whatever it is told.
_BROWSER_PARAMETERS = (
    "actions",
    "article",
    "articleList",
    "articleNavigation",
    "browserHtml",
    "forumThread",
    "jobPosting",
    "jobPostingNavigation",
    "pageContent",
    "product",
    "productList",
    "productNavigation",
    "screenshot",
    "serp",
)


class ZyteRedirects:
    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings
        self._is_transparent = settings.getbool("ZYTE_API_TRANSPARENT_MODE")

    def around(self, handler: Send, request: Request) -> Send:
        """Return what to call in place of the download handler."""
        meta = request.meta
        if not (self._is_transparent or _RAW in meta or _AUTOMATIC in meta):
            return handler
        key = self._key_in_use(meta)
        if key is None:
            return handler
        own = {}
        if isinstance(meta.get(key), Mapping):
            own = meta[key]
        parameters = {**self._defaults(key, meta), **own}
        if not _may_leave_redirects(request, parameters):
            return handler
        added = {"followRedirect": False}
        # Scrapy needs the Location header, which automatic mapping asks for by default.
        if key == _RAW or parameters.get("httpResponseHeaders") is False:
            added["httpResponseHeaders"] = True
        return partial(_download_with, handler, key, {**own, **added})

    def _key_in_use(self, meta: Mapping[str, Any]) -> str | None:
        raw = meta.get(_RAW)
        if raw is True or isinstance(raw, Mapping):
            return _RAW
        if meta.get(_AUTOMATIC, self._is_transparent) in (None, False):
            return None
        return _AUTOMATIC

    def _defaults(self, key: str, meta: Mapping[str, Any]) -> dict[str, Any]:
        if key == _AUTOMATIC:
            defaults = self._settings.getdict("ZYTE_API_AUTOMAP_PARAMS")
            return {"httpResponseBody": True, **defaults}
        if meta.get("zyte_api_default_params", True):
            return self._settings.getdict("ZYTE_API_DEFAULT_PARAMS")
        return {}


def _may_leave_redirects(request: Request, parameters: Mapping[str, Any]) -> bool:
    """Whether the API can leave redirects to Scrapy, and the user has not decided."""
    headers = request.headers
    if "followRedirect" in parameters or b"Zyte-Disable-Follow-Redirect" in headers:
        return False
    if any(map(parameters.get, _BROWSER_PARAMETERS)) or b"Zyte-Browser-Html" in headers:
        return False
    return bool(parameters.get("httpResponseBody"))


async def _download_with(
    handler: Send, key: str, parameters: dict[str, Any], request: Request
) -> Response | Request:
    """The meta is put back afterwards, so that the request keeps its fingerprint."""
    meta = request.meta
    had_key = key in meta
    own_value = meta.get(key)
    meta[key] = parameters
    try:
        return await handler(request)
    finally:
        if had_key:
            meta[key] = own_value
        else:
            del meta[key]
