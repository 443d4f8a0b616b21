"""What the project's download handlers are like, judged by their classes' modules."""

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

Respelling = Callable[[str], str]

_HTTP11 = "scrapy.core.downloader.handlers.http11"
_HTTP2 = "scrapy.core.downloader.handlers.http2"
_AIOHTTP = "scrapy.core.downloader.handlers._aiohttp"
_HTTPX = "scrapy.core.downloader.handlers._httpx"
_PLAYWRIGHT = "scrapy_playwright.handler"
_SCRAPYS_BASES = ("scrapy.", "abc", "builtins", "typing")


class Client(NamedTuple):
    """The download handlers for http and https, taken together."""

    # What the handlers may make of a URL before they send it.
    respellings: tuple[Respelling, ...] = ()
    # They send a URL's user name and password as a login.
    sends_userinfo: bool = False
    # They can open more than CONCURRENT_REQUESTS connections.
    has_spare_connections: bool = False
    has_browser: bool = False
    # They are Scrapy's own, and so read no meta key of the project's.
    is_scrapys: bool = False

    def other_spellings(self, url: str) -> list[str]:
        """Return the URLs that the site may be asked for in place of ``url``."""
        respellings = self.respellings
        if url.startswith("ftp:"):
            respellings = (as_file_path,)
        others = []
        for respell in respellings:
            other = respell(url)
            if other != url:
                others.append(other)
        return others


class _Handlers:
    """The modules that each handler's class and its base classes come from."""

    def __init__(self, settings: BaseSettings) -> None:
        try:
            handlers = _load_handlers(settings)
            self._families = [_modules_of(handler) for handler in handlers]
            self._senders = {each.download_request.__module__ for each in handlers}
        except Exception:
            # An import can raise anything. Scrapy reports a handler it cannot load.
            self._families = [set()]
            self._senders = {"unknown"}
        self.modules: set[str] = set().union(*self._families)

    def all_are_from(self, *modules: str) -> bool:
        return all(family.intersection(modules) for family in self._families)

    def all_send_with(self, *modules: str) -> bool:
        """A subclass may send pages by other means than its base, as a browser does."""
        return self._senders.issubset(modules)


def client_of(settings: BaseSettings) -> Client:
    handlers = _Handlers(settings)
    modules = handlers.modules
    has_reactor = settings.getbool("TWISTED_REACTOR_ENABLED", True)
    is_twisted = has_reactor and handlers.all_are_from(_HTTP11, _HTTP2)
    is_plain_twisted = is_twisted and handlers.all_send_with(_HTTP11, _HTTP2)
    # Without a reactor, aiohttp is the default, and plugins fall back on it.
    falls_back_on_aiohttp = not has_reactor and not handlers.all_are_from(_HTTPX)

    respellings: list[Respelling] = []
    if not handlers.all_are_from(_AIOHTTP, _HTTPX):
        respellings.append(without_empty_parts)
    if _HTTP2 in modules:
        respellings.append(without_parameters)
    if not is_plain_twisted:
        respellings.append(without_dot_segments)
    if (_AIOHTTP in modules or falls_back_on_aiohttp) and find_spec("yarl"):
        respellings.append(_as_aiohttp_sends)

    has_only_scrapys = all(module.startswith(_SCRAPYS_BASES) for module in modules)
    return Client(
        respellings=tuple(respellings),
        sends_userinfo=not is_plain_twisted,
        has_spare_connections=is_twisted,
        has_browser=_PLAYWRIGHT in modules,
        is_scrapys=bool(modules) and has_only_scrapys,
    )


def _load_handlers(settings: BaseSettings) -> list[Any]:
    configured = settings.getwithbase("DOWNLOAD_HANDLERS")
    paths = [configured.get("http"), configured.get("https")]
    return [load_object(path) for path in paths if path]


def _modules_of(handler: type) -> set[str]:
    return {base.__module__ for base in handler.__mro__}


def _as_aiohttp_sends(url: str) -> str:
    """The URL type of aiohttp decodes some escapes, such as %2F in a query."""
    if "%" not in url:
        return url
    return str(load_object("yarl.URL")(url))
