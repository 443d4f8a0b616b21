"""The crawler's name, by which it finds its group in a robots.txt."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from logging import INFO, WARNING
from typing import TYPE_CHECKING

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.defaultheaders import DefaultHeadersMiddleware
from scrapy.downloadermiddlewares.useragent import UserAgentMiddleware
from scrapy.http import Headers
from scrapy.settings import BaseSettings

from ..protocol.agents import main_token, names_only_a_browser, tokens_of
from ..reporting.log import Log
from ..reporting.text import excerpt

if TYPE_CHECKING:
    from .._scrapy.internals import ScrapyInternals

USER_AGENT = b"User-Agent"

# A project may have another User-Agent for every request, so only a few are logged.
_MAX_ANNOUNCED = 5
_USUAL_MIDDLEWARES = (DefaultHeadersMiddleware, UserAgentMiddleware)
_ONLY_A_BROWSER = (
    "The User-Agent names only a browser, so robots.txt is read as %s. "
    "Set ROBOTSTXT_USER_AGENT to your crawler's name."
)


class Identity:
    """Says by which name robots.txt is read for a request, and logs each new name."""

    def __init__(
        self, crawler: Crawler, internals: "ScrapyInternals", name: str | None, log: Log
    ) -> None:
        self._crawler = crawler
        self._internals = internals
        self._name = name
        self._log = log
        self._last_agent = ""
        self._announced: set[str] = set()

    def agent(self, request: Request) -> str:
        """Return ROBOTSTXT_USER_AGENT if it is set, or else the request's header."""
        agent = self._name or self.header(request)
        if agent != self._last_agent:
            self._last_agent = agent
            self._announce(agent)
        return agent

    def header(self, request: Request) -> str:
        """Return the User-Agent that the request will be sent with.

        Scrapy's middlewares add that header only after ours has seen the request.
        """
        headers = request.headers
        if not headers:
            return self._default_header
        try:
            value = headers[USER_AGENT]
        except KeyError:
            return self._default_header
        return _as_text(value)

    def _announce(self, agent: str) -> None:
        names = excerpt(tokens_of(agent).replace(",", ", or else as "))
        names = names or "no name, so only by the rules for all"
        if names not in self._announced and len(self._announced) < _MAX_ANNOUNCED:
            self._announced.add(names)
            self._log.say(INFO, "The crawler reads robots.txt as %s", names)
        if names_only_a_browser(agent):
            self._log.once(WARNING, _ONLY_A_BROWSER, main_token(agent))

    @cached_property
    def _default_header(self) -> str:
        middlewares = map(type, self._internals.middlewares)
        return default_header(self._crawler.settings, self._crawler.spider, middlewares)


def default_header(
    settings: BaseSettings,
    spider: Spider | type[Spider] | None = None,
    middlewares: Iterable[type] = _USUAL_MIDDLEWARES,
) -> str:
    """Return the User-Agent that Scrapy's middlewares give to a request without one."""
    for middleware in middlewares:
        if issubclass(middleware, DefaultHeadersMiddleware):
            headers = settings.getdict("DEFAULT_REQUEST_HEADERS")
        elif issubclass(middleware, UserAgentMiddleware):
            value = getattr(spider, "user_agent", settings["USER_AGENT"])
            headers = {USER_AGENT: value}
        else:
            continue
        header = _user_agent(Headers(headers))
        if header:
            return header
    # Where those middlewares are off, a project's own usually sends the same setting.
    return _user_agent(Headers({USER_AGENT: settings["USER_AGENT"]}))


def _user_agent(headers: Headers) -> str:
    return _as_text(headers.get(USER_AGENT))


# Each request gets the same string back, which is then quick to compare and to hash.
@lru_cache(maxsize=64)
def _as_text(value: bytes | None) -> str:
    if value is None:
        return ""
    return value.decode(errors="replace")
