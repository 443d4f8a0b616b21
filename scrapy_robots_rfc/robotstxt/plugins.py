"""The meta keys by which well-known plugins choose how a request travels.

These plugins keep the route, the login and what concerns only the page under one key,
so a fetch of robots.txt can borrow only a part of the value. No plugin is imported.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.settings import BaseSettings

Meta = Mapping[str, Any]

# scrapy-rotating-proxies marks a request whose proxy it has picked.
ROTATING_PROXY = "_rotating_proxy"
# scrapy-splash marks a request that it has pointed at the Splash server.
SPLASH_PROCESSED = "_splash_processed"

_KEY_PREFIXES = (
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
        "splash",
        SPLASH_PROCESSED,
        "_pre_mw_headers",
    }
)
_BROWSER_KEYS = ("playwright", "playwright_context", "playwright_context_kwargs")

# For each of scrapy-impersonate's dicts: the options that concern only the page, and
# those that are a login. The names are in lower case.
_IMPERSONATE_OPTIONS = {
    "impersonate_args": (
        {
            "allow_redirects",
            "content",
            "data",
            "files",
            "json",
            "method",
            "multipart",
            "params",
            "url",
        },
        {"auth", "cert", "cookies", "headers"},
    ),
    "impersonate_curl_options": (
        {"customrequest", "followlocation", "postfields", "range", "url"},
        {
            "cookie",
            "httpheader",
            "password",
            "sslcert",
            "sslkey",
            "username",
            "userpwd",
            "xoauth2_bearer",
        },
    ),
}

# These parameters of Zyte API choose the route.
_ZYTE_ROUTE = (
    "device",
    "geolocation",
    "ipType",
    "session",
    "sessionContext",
    "sessionContextParameters",
)
_ZYTE_HEADERS = "customHttpRequestHeaders"
# Of the parameters in ZYTE_API_AUTOMAP_PARAMS, these do a robots.txt no harm.
_ZYTE_HARMLESS = {*_ZYTE_ROUTE, _ZYTE_HEADERS, "followRedirect", "tags"}


def is_plugins_key(key: str) -> bool:
    """Such a key is about the page, or else is borrowed through this module."""
    return key in _KEYS or key.startswith(_KEY_PREFIXES)


def is_for_splash(meta: Meta) -> bool:
    return "splash" in meta and isinstance(meta["splash"], Mapping)


def browser_meta(request: Request) -> dict[str, Any]:
    """Return the meta that has scrapy-playwright use the page's browser context."""
    return {key: request.meta[key] for key in _BROWSER_KEYS if key in request.meta}


class Plugins:
    """Reads a page's meta in the light of the plugins' settings."""

    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings

    def meta_to_borrow(self, meta: Meta, *, login: bool) -> dict[str, Any]:
        """Return the meta that sends another request the same way as the page.

        ``login`` says whether that request is to have the page's login too.
        """
        borrowed: dict[str, Any] = {}
        if is_for_splash(meta):
            # Splash would render the file and hide its status, so we take its proxy.
            proxy = meta["splash"].get("args", {}).get("proxy")
            if "://" in str(proxy):
                borrowed["proxy"] = proxy

        for key in _IMPERSONATE_OPTIONS:
            if key in meta and isinstance(meta[key], Mapping):
                borrowed[key] = _impersonate_options(key, meta[key], login=login)

        if meta.get("zyte_api_session_enabled", self._zyte_has_sessions):
            # A session that began at robots.txt would fail the project's check of it,
            # or be handed to the project's pages unprepared.
            borrowed["zyte_api_session_enabled"] = False
        borrowed.update(self._zyte_meta(meta, login=login))
        return borrowed

    def browser_has_own_network(self, request: Request) -> bool:
        """Whether scrapy-playwright goes through a proxy, or runs elsewhere."""
        settings = self._settings
        if settings.get("PLAYWRIGHT_CDP_URL") or settings.get("PLAYWRIGHT_CONNECT_URL"):
            return True
        context_name = request.meta.get("playwright_context", "default")
        all_options = (
            request.meta.get("playwright_context_kwargs"),
            settings.getdict("PLAYWRIGHT_CONTEXTS").get(context_name),
            settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS"),
        )
        return any(options and options.get("proxy") for options in all_options)

    # Zyte API is asked for the file as it is. A page's rendering, actions and
    # extraction would only cost money.

    @cached_property
    def _zyte_has_sessions(self) -> bool:
        return self._settings.getbool("ZYTE_API_SESSION_ENABLED")

    @cached_property
    def _zyte_is_transparent(self) -> bool:
        """Whether a request goes through Zyte API even without a meta key for that."""
        return self._settings.getbool("ZYTE_API_TRANSPARENT_MODE")

    def _zyte_meta(self, meta: Meta, *, login: bool) -> dict[str, Any]:
        manual = meta.get("zyte_api")
        if manual is True:
            return self._zyte_manual_meta(meta, {}, login=login)
        if manual is not None and isinstance(manual, Mapping):
            return self._zyte_manual_meta(meta, manual, login=login)

        automap = meta.get("zyte_api_automap")
        if automap is False:
            return {"zyte_api_automap": False}
        if automap is None and not self._zyte_is_transparent:
            return {}
        return self._zyte_automap_meta(automap)

    def _zyte_manual_meta(
        self, meta: Meta, pages_params: Meta, *, login: bool
    ) -> dict[str, Any]:
        given: dict[str, Any] = {}
        if meta.get("zyte_api_default_params", True):
            given.update(self._settings.getdict("ZYTE_API_DEFAULT_PARAMS"))
        given.update(pages_params)

        names = list(_ZYTE_ROUTE)
        if login:
            names.append(_ZYTE_HEADERS)
        params = {name: given[name] for name in names if given.get(name) is not None}
        params["httpResponseBody"] = True
        params["httpResponseHeaders"] = True
        return {"zyte_api": params, "zyte_api_default_params": False}

    def _zyte_automap_meta(self, automap: object) -> dict[str, Any]:
        # A parameter whose value is None cancels the default from the settings.
        defaults = self._settings.getdict("ZYTE_API_AUTOMAP_PARAMS")
        params = dict.fromkeys(defaults.keys() - _ZYTE_HARMLESS)
        if isinstance(automap, Mapping):
            for name in _ZYTE_ROUTE:
                if name in automap:
                    params[name] = automap[name]
        if params:
            return {"zyte_api_automap": params}
        if automap is None:
            return {}
        return {"zyte_api_automap": True}


def _impersonate_options(
    key: str, options: Mapping[Any, Any], *, login: bool
) -> dict[Any, Any]:
    unwanted, logins = _IMPERSONATE_OPTIONS[key]
    if not login:
        unwanted = unwanted | logins
    borrowed = {}
    for option, value in options.items():
        # An option of curl's may be a member of an enum.
        name = str(getattr(option, "name", option))
        if name.lower() not in unwanted:
            borrowed[option] = value
    return borrowed
