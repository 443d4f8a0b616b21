"""What the project's download handlers are like, as far as the modules of their classes tell."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..protocol.targets import (
    as_file_path,
    without_dot_segments,
    without_empty_parts,
    without_parameters,
)

_HTTP11, _HTTP2, _AIOHTTP, _HTTPX = (
    f"scrapy.core.downloader.handlers.{name}"
    for name in ("http11", "http2", "_aiohttp", "_httpx")
)
_PLAYWRIGHT = "scrapy_playwright.handler"


class Client(NamedTuple):
    """The http and https download handlers, taken together."""

    respellings: tuple[
        Callable[[str], str], ...
    ] = ()  # what they may make of a URL before they send it
    sends_userinfo: bool = False  # a URL's user name and password, as a login
    has_spare_connections: bool = False  # else only CONCURRENT_REQUESTS of them
    has_browser: bool = False
    is_scrapys: bool = (
        False  # They are Scrapy's own, and so go by no meta key of the project's.
    )

    def other_spellings(self, url: str) -> list[str]:
        """What the site may be asked for in place of ``url``."""
        respellings = (as_file_path,) if url.startswith("ftp:") else self.respellings
        return [other for respell in respellings if (other := respell(url)) != url]


def client_of(settings: BaseSettings) -> Client:
    """A subclass of a Twisted handler has its connections, but may send pages by other means, as browsers' do."""
    configured = settings.getwithbase("DOWNLOAD_HANDLERS")
    try:
        handlers = [
            load_object(configured[scheme])
            for scheme in ("http", "https")
            if configured.get(scheme)
        ]
        families = [
            {base.__module__ for base in handler.__mro__} for handler in handlers
        ]
        unchanged = all(
            handler.download_request.__module__ in (_HTTP11, _HTTP2)
            for handler in handlers
        )
    except (
        Exception
    ):  # importing runs any code. Scrapy reports a handler that cannot be loaded
        families, unchanged = [set()], False
    has_reactor = settings.getbool("TWISTED_REACTOR_ENABLED", True)
    modules = set().union(*families)
    twisted = has_reactor and all(family & {_HTTP11, _HTTP2} for family in families)
    # Without a reactor, aiohttp is the default, and what a plugin's handler falls back on.
    aiohttp = _AIOHTTP in modules or not (
        has_reactor or all(_HTTPX in family for family in families)
    )
    plain = twisted and unchanged
    respellings: dict[Callable[[str], str], Any] = {
        without_empty_parts: not all(
            family & {_AIOHTTP, _HTTPX} for family in families
        ),
        without_parameters: _HTTP2 in modules,
        without_dot_segments: not plain,
        _as_aiohttp_sends: aiohttp and find_spec("yarl"),
    }
    in_use = tuple(respell for respell, applies in respellings.items() if applies)
    is_scrapys = bool(modules) and all(
        module.startswith(("scrapy.", "abc", "builtins", "typing"))
        for module in modules
    )
    return Client(in_use, not plain, twisted, _PLAYWRIGHT in modules, is_scrapys)


def _as_aiohttp_sends(url: str) -> str:
    """Its URL type decodes some escapes, such as %2F in a query."""
    return str(load_object("yarl.URL")(url)) if "%" in url else url
