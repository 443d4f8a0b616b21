"""The meta keys by which well-known plugins choose how a request travels. None of the plugins is imported."""

from collections.abc import Mapping
from typing import Any

from scrapy import Request
from scrapy.settings import BaseSettings

_PREFIXES = (
    "impersonate_",
    "zyte_api",
    "_zyte_api",
    "playwright_page",
    "playwright_context",
)
_KEYS = frozenset(
    {
        "playwright",
        "playwright_include_page",
        "playwright_security_details",
        "playwright_suggested_filename",
    }
    | {"splash", "_splash_processed", "_pre_mw_headers"}
)
_BROWSER_KEYS = ("playwright", "playwright_context", "playwright_context_kwargs")

# These plugins keep the route, the login and what concerns only the page in one dict.
_IMPERSONATE_PAGE = {
    "allow_redirects",
    "content",
    "data",
    "files",
    "json",
    "method",
    "multipart",
    "params",
    "url",
}
_IMPERSONATE_LOGIN = {"auth", "cert", "cookies", "headers"}
_CURL_PAGE = {"CUSTOMREQUEST", "FOLLOWLOCATION", "POSTFIELDS", "RANGE", "URL"}
_CURL_LOGIN = {
    "COOKIE",
    "HTTPHEADER",
    "PASSWORD",
    "SSLCERT",
    "SSLKEY",
    "USERNAME",
    "USERPWD",
    "XOAUTH2_BEARER",
}
_ZYTE_ROUTE = (
    "device",
    "geolocation",
    "ipType",
    "session",
    "sessionContext",
    "sessionContextParameters",
)


def is_plugins_key(key: str) -> bool:
    """Such a key is about the page, or is dealt with here. Any other is borrowed as it is."""
    return key in _KEYS or key.startswith(_PREFIXES)


def plugin_meta(
    meta: Mapping[str, Any], settings: BaseSettings, *, login: bool
) -> dict[str, Any]:
    """The part of a page's meta that sends another request the same way, with or without the page's login."""
    found: dict[str, Any] = {}
    if is_for_splash(meta) and "://" in str(
        proxy := meta["splash"].get("args", {}).get("proxy")
    ):
        found["proxy"] = (
            proxy  # Splash would render the file and hide its status, so we take only its way out.
        )
    for key, of_page, of_login in (
        ("impersonate_args", _IMPERSONATE_PAGE, _IMPERSONATE_LOGIN),
        ("impersonate_curl_options", _CURL_PAGE, _CURL_LOGIN),
    ):
        if isinstance(options := meta.get(key), Mapping):
            unwanted = {
                name.lower() for name in (of_page if login else of_page | of_login)
            }
            found[key] = {
                name: value
                for name, value in options.items()
                if _option_name(name) not in unwanted
            }
    # A session that began at robots.txt would fail the project's check, or be handed to its pages unprepared.
    if meta.get(
        "zyte_api_session_enabled", settings.getbool("ZYTE_API_SESSION_ENABLED")
    ):
        found["zyte_api_session_enabled"] = False
    return found | _zyte_meta(meta, settings, login=login)


def is_for_splash(meta: Mapping[str, Any]) -> bool:
    return isinstance(meta.get("splash"), Mapping)


def browser_meta(request: Request) -> dict[str, Any]:
    return {key: request.meta[key] for key in _BROWSER_KEYS if key in request.meta}


def has_own_network(request: Request, settings: BaseSettings) -> bool:
    """Whether scrapy-playwright would reach the site through a proxy or from another machine."""
    context = settings.getdict("PLAYWRIGHT_CONTEXTS").get(
        request.meta.get("playwright_context", "default")
    )
    options = (
        request.meta.get("playwright_context_kwargs"),
        context,
        settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"),
    )
    remote = settings.get("PLAYWRIGHT_CDP_URL") or settings.get(
        "PLAYWRIGHT_CONNECT_URL"
    )
    return bool(remote) or any(each and each.get("proxy") for each in options)


def _option_name(option: object) -> str:
    return str(getattr(option, "name", option)).lower()


def _zyte_meta(
    meta: Mapping[str, Any], settings: BaseSettings, *, login: bool
) -> dict[str, Any]:
    """The file is asked for as it is: a page's rendering, actions and extraction would only cost money."""
    raw, automap = meta.get("zyte_api"), meta.get("zyte_api_automap")
    if raw is True or isinstance(raw, Mapping):
        defaults = (
            settings.getdict("ZYTE_API_DEFAULT_PARAMS")
            if meta.get("zyte_api_default_params", True)
            else {}
        )
        given = {**defaults, **({} if raw is True else raw)}
        names = (*_ZYTE_ROUTE, "customHttpRequestHeaders") if login else _ZYTE_ROUTE
        params = {name: given[name] for name in names if given.get(name) is not None}
        as_it_is = {"httpResponseBody": True, "httpResponseHeaders": True}
        return {"zyte_api": params | as_it_is, "zyte_api_default_params": False}
    if automap is False or (
        automap is None and not settings.getbool("ZYTE_API_TRANSPARENT_MODE")
    ):
        return {} if automap is None else {"zyte_api_automap": False}
    kept = {*_ZYTE_ROUTE, "customHttpRequestHeaders", "followRedirect", "tags"}
    params = dict.fromkeys(
        settings.getdict("ZYTE_API_AUTOMAP_PARAMS").keys() - kept
    )  # None cancels a default
    params |= {
        name: automap[name]
        for name in _ZYTE_ROUTE
        if isinstance(automap, Mapping) and name in automap
    }
    return {"zyte_api_automap": params or True} if params or automap is not None else {}
