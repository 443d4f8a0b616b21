"""Who the crawler is to a site."""

from collections.abc import Iterable
from functools import cached_property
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
    from .internals import ScrapyInternals

USER_AGENT = b"User-Agent"

_MAX_ANNOUNCED = 5  # A project may have another User-Agent for every request.
_USUAL = (DefaultHeadersMiddleware, UserAgentMiddleware)


class Identity:
    """Owns the crawler's default User-Agent, and says by which name robots.txt is read for a request."""

    def __init__(
        self, crawler: Crawler, internals: "ScrapyInternals", name: str | None, log: Log
    ) -> None:
        self._crawler = crawler
        self._internals = internals
        self._name = name
        self._log = log
        self._last_checked = ""
        self._announced: set[str] = set()

    def agent(self, request: Request) -> str:
        """The name, or the header, by which robots.txt is read for this request."""
        agent = self._name or self.header(request)
        if agent != self._last_checked:
            self._last_checked = agent
            self._announce(agent)
        return agent

    def header(self, request: Request) -> str:
        """The User-Agent that the request will be sent with. Scrapy sets it only after our turn."""
        headers = request.headers
        return (
            _user_agent(headers)
            if headers and USER_AGENT in headers
            else self._default_header
        )

    def _announce(self, agent: str) -> None:
        names = (
            excerpt(tokens_of(agent).replace(",", ", or else as "))
            or "no name, so only by the rules for all"
        )
        if names not in self._announced and len(self._announced) < _MAX_ANNOUNCED:
            self._announced.add(names)
            self._log.say(INFO, "The crawler reads robots.txt as %s", names)
        if names_only_a_browser(agent):
            message = (
                "The User-Agent names only a browser, so robots.txt is read as %s. "
            )
            self._log.once(
                WARNING,
                message + "Set ROBOTSTXT_USER_AGENT to your crawler's name.",
                main_token(agent),
            )

    @cached_property
    def _default_header(self) -> str:
        return default_header(
            self._crawler.settings,
            self._crawler.spider,
            map(type, self._internals.middlewares),
        )


def default_header(
    settings: BaseSettings,
    spider: Spider | None = None,
    middlewares: Iterable[type] = _USUAL,
) -> str:
    """The User-Agent that Scrapy's own middlewares give to a request without one.

    Where they are off, a project's own usually takes their place, and sends the same setting.
    """
    for middleware in middlewares:
        header = ""
        if issubclass(middleware, DefaultHeadersMiddleware):
            header = _user_agent(Headers(settings.getdict("DEFAULT_REQUEST_HEADERS")))
        elif issubclass(middleware, UserAgentMiddleware):
            header = _user_agent(
                Headers(
                    {USER_AGENT: getattr(spider, "user_agent", settings["USER_AGENT"])}
                )
            )
        if header:
            return header
    return _user_agent(Headers({USER_AGENT: settings["USER_AGENT"]}))


def _user_agent(headers: Headers) -> str:
    return (headers.get(USER_AGENT) or b"").decode(errors="replace")
