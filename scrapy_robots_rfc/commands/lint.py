"""``scrapy robots lint``: the lines that do not do what their author meant."""

from scrapy import Request, Spider
from scrapy.settings import Settings

from ..crawl.waiters import Scope
from ..protocol.access import Answer, FailedFetch, is_success
from ..protocol.dialect import LEAST_BYTES
from ..protocol.lint import Finding, lint
from ..protocol.origins import Origin
from ..reporting.text import counted, excerpt, without_credentials
from ..robotstxt.site import answered
from ..settings import Config
from ..spiders import cache_of
from . import session, terminal
from .errors import BadInput
from .inputs import charset_for, read_robots_txt
from .urls import web_origin


def run_lint(
    source: str,
    settings: Settings,
    config: Config,
    encoding: str | None,
    *,
    as_json: bool,
) -> int:
    """Lint a file or a site's robots.txt, and return the exit code."""
    # A site's owner needs to know where other crawlers stop reading. So the limit is
    # the least that RFC 9309 allows, unless the project has set one.
    limit = LEAST_BYTES
    if "ROBOTS_RFC_MAX_BYTES" in settings:
        limit = config.max_bytes

    if "://" in source:
        origin = _origin_to_fetch(source)
        name = origin.robots_url
        answer = _fetch(origin, settings, config)
        findings = _lint_answer(origin, answer, limit, encoding)
    else:
        name = source
        body, charset = read_robots_txt(source, limit, encoding)
        findings = lint(body, limit, charset)

    if as_json:
        for finding in findings:
            terminal.show_json(finding._asdict())
    else:
        _show_as_text(name, findings)
    return 1 if findings else 0


def _origin_to_fetch(url: str) -> Origin:
    try:
        return web_origin(url)
    except ValueError as error:
        raise BadInput(f"cannot fetch {without_credentials(url)}: {error}") from None


def _fetch(origin: Origin, settings: Settings, config: Config) -> Answer:
    """Fetch robots.txt once, past every cache, or raise BadInput."""
    # This stays the result if the crawl is interrupted.
    result: Answer | FailedFetch = FailedFetch("stopped")

    async def fetch(spider: Spider) -> None:
        from ..robotstxt.routes import Stage

        nonlocal result
        cache = cache_of(spider)
        request = Request(origin.name)
        routes = cache.route_finder.routes_of(origin, request, Stage.NEW, direct=False)
        fetched = await cache.fetcher.fetch(
            origin, next(routes), Scope(), config.timeout, _never, cached=False
        )
        result = fetched.result

    session.run(settings, session.Session(fetch))
    if isinstance(result, FailedFetch):
        raise BadInput(f"{origin.robots_url} is unreachable ({result.cause})")
    return result


def _never(*args: object) -> bool:
    """Answer the fetcher's question whether the download must end early."""
    return False


def _lint_answer(
    origin: Origin, answer: Answer, limit: int, encoding: str | None
) -> list[Finding]:
    if not is_success(answer.status):
        # The finding is about any crawler, so the project's settings are left out.
        site = answered(origin, answer, 0, Config())
        message = f"robots.txt {site.fetch}, so all is allowed."
        return [Finding(0, "no-file", message, "")]
    charset = charset_for(origin.robots_url, answer.body, encoding, answer.charset)
    return lint(answer.body, limit, charset)


def _show_as_text(name: str, findings: list[Finding]) -> None:
    for finding in findings:
        place = f"{name}:{finding.line_number}"
        terminal.show(f"{place}: {finding.code}: {finding.message}")
        if finding.line_text:
            terminal.show(f"    {excerpt(finding.line_text)}")
    if findings:
        terminal.show(f"{name}: {counted(len(findings), 'finding')}")
    else:
        terminal.show(f"{name}: clean")
