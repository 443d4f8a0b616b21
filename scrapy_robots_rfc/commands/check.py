"""``scrapy robots check``: the verdict for each URL."""

from collections import defaultdict
from typing import NamedTuple

from scrapy import Request, Spider
from scrapy.settings import Settings

from ..crawl.clients import Client, client_of
from ..crawl.identity import default_header
from ..crawl.runtime import as_completed
from ..protocol.agents import product_token
from ..protocol.origins import Origin
from ..protocol.robots import group_of
from ..protocol.verdict import EXEMPT, Reason, Verdict
from ..reporting.blocks import HTML_PAGE, explain
from ..reporting.text import without_credentials
from ..settings import Config
from ..sites.site import Site, from_file, judge
from ..spiders import cache_of
from . import session, terminal
from .inputs import BadInput, read_file, read_urls, web_origin

ALLOWED, BLOCKED, TROUBLE = range(3)  # exit codes; the highest counts


class _Item(NamedTuple):
    position: int
    given: str
    url: str  # as a crawl would send it
    origin: Origin | None  # None for a bare path


class _Result(NamedTuple):
    url: str
    verdict: Verdict
    agent: str
    group: str | None
    fetch: str


class Check:
    """Owns the URLs of one run, the results that wait to be shown in order, and the exit code."""

    def __init__(self, arguments: list[str], config: Config, *, offline: bool, as_json: bool) -> None:
        self._config = config
        self._as_json = as_json
        self._code = ALLOWED
        self._items: list[_Item] = []
        for url, where in read_urls(arguments):
            self._add(url, where, offline=offline)
        if not (self._items or self._code):
            raise BadInput("there are no URLs to check")
        self._results: dict[int, _Result] = {}
        self._shown = 0
        self._progress = terminal.Progress(len(self._items))

    def against_file(self, name: str, settings: Settings) -> int:
        site = from_file(read_file(name), self._config)
        agent = self._config.user_agent or default_header(settings)
        client = client_of(settings)
        for item in self._items:
            exempt = item.origin and self._config.exempts(item.origin.host)
            self._judge([item], None if exempt else site, agent, client)
        return self._finish()

    def against_sites(self, settings: Settings) -> int:
        if self._items:
            session.run(settings, self._ask_sites)
        return self._finish()

    async def _ask_sites(self, spider: Spider) -> None:
        cache = cache_of(spider)
        context = cache.context
        by_origin: defaultdict[Origin | None, list[_Item]] = defaultdict(list)
        for item in self._items:
            by_origin[item.origin].append(item)

        async def ask(items: list[_Item]) -> tuple[list[_Item], Site | None, str]:
            request = Request(items[0].url)
            origin = context.governing(request)
            return (
                items,
                await cache.get(origin, request) if origin else None,
                context.identity.agent(request),
            )

        self._progress.draw(0)
        async for answer in as_completed(by_origin.values(), ask, context.scrapy.concurrency):
            self._judge(*answer, context.scrapy.client)

    def _add(self, given: str, where: str, *, offline: bool) -> None:
        try:
            if offline and given.startswith("/"):
                url, origin = given, None
            else:
                web_origin(given)
                url = Request(given).url
                origin = web_origin(url)
        except ValueError as error:
            terminal.complain(f"{where}cannot check {without_credentials(given)}: {error}")
            self._code = TROUBLE
        else:
            self._items.append(_Item(len(self._items), without_credentials(given), url, origin))

    def _judge(self, items: list[_Item], site: Site | None, agent: str, client: Client) -> None:
        group, name = (group_of(site.rules(agent)), site.name(agent)) if site else (None, agent)
        for item in items:
            verdict = judge(site, item.url, agent, self._config, client) if site else EXEMPT
            self._results[item.position] = _Result(item.given, verdict, name, group, site.fetch if site else "")
        while self._shown in self._results:
            self._progress.clear()
            self._show(self._results.pop(self._shown))
            self._shown += 1
        self._progress.draw(self._shown + len(self._results))

    def _show(self, result: _Result) -> None:
        verdict = result.verdict
        code = TROUBLE if verdict.reason is Reason.unreachable else ALLOWED if verdict.allowed else BLOCKED
        self._code = max(self._code, code)
        if self._as_json:
            terminal.show_json(
                {
                    "url": result.url,
                    "allowed": verdict.allowed,
                    "reason": verdict.reason.value,
                    "line_number": verdict.line_number,
                    "line_text": verdict.line_text,
                    "agent": product_token(result.agent),
                    "group": result.group,
                    "explanation": _why(result),
                }
            )
        else:
            terminal.show(f"{'allowed' if verdict.allowed else 'blocked'}  {result.url}  {_why(result)}")

    def _finish(self) -> int:
        self._progress.clear()
        if self._shown < len(self._items):
            raise BadInput(f"stopped after {self._shown:,} of {len(self._items):,} URLs")
        return self._code


def _why(result: _Result) -> str:
    verdict = result.verdict
    if verdict.reason is Reason.exempt:
        return "the host is in ROBOTS_RFC_EXEMPT_HOSTS"
    if verdict.reason is Reason.no_rule and result.fetch.startswith(HTML_PAGE):
        return explain(verdict, result.fetch)
    why = "no rule forbids it" if verdict.reason is Reason.no_rule else explain(verdict, result.fetch)
    if result.group is not None:
        return f"[User-agent: {result.group}] {why}"
    return f"[no group applies] {why}" if verdict.reason is Reason.no_rule else why
