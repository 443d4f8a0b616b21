"""``scrapy robots lint``: the lines that do not do what their author meant."""

from scrapy import Request, Spider
from scrapy.settings import Settings

from ..crawl.waiters import Scope
from ..protocol.access import Answer, Outage, is_success
from ..protocol.dialect import LEAST_BYTES
from ..protocol.lint import Finding, lint
from ..protocol.origins import Origin
from ..reporting.text import counted, excerpt, without_credentials
from ..robotstxt.site import answered
from ..settings import Config
from ..spiders import cache_of
from . import session, terminal
from .inputs import BadInput, charset_for, read_robots_txt
from .urls import web_origin


def run_lint(
    source: str,
    settings: Settings,
    config: Config,
    encoding: str | None,
    *,
    as_json: bool,
) -> int:
    # A site's owner needs to know where other crawlers stop reading, unless the project has a limit of its own.
    limit = config.max_bytes if "ROBOTS_RFC_MAX_BYTES" in settings else LEAST_BYTES
    if "://" in source:
        try:
            origin = web_origin(source)
        except ValueError as error:
            raise BadInput(
                f"cannot fetch {without_credentials(source)}: {error}"
            ) from None
        name, findings = (
            origin.robots_url,
            _lint_site(origin, settings, config, limit, encoding),
        )
    else:
        body, charset = read_robots_txt(source, limit, encoding)
        name, findings = source, lint(body, limit, charset)
    for finding in findings:
        if as_json:
            terminal.show_json(finding._asdict())
        else:
            terminal.show(
                f"{name}:{finding.line_number}: {finding.code}: {finding.message}"
            )
            if finding.line_text:
                terminal.show(f"    {excerpt(finding.line_text)}")
    if not as_json:
        terminal.show(
            f"{name}: {counted(len(findings), 'finding') if findings else 'clean'}"
        )
    return 1 if findings else 0


def _lint_site(
    origin: Origin, settings: Settings, config: Config, limit: int, encoding: str | None
) -> list[Finding]:
    results: list[Answer | Outage] = []

    async def fetch(spider: Spider) -> None:
        from ..robotstxt.routes import Stage

        cache = cache_of(spider)
        route = next(
            cache.route_finder.routes_of(
                origin, Request(origin.name), Stage.NEW, direct=False
            )
        )
        fetched = await cache.fetcher.fetch(
            origin, route, Scope(), config.timeout, lambda *_: False, cached=False
        )
        results.append(fetched.result)

    session.run(settings, fetch)
    result = results[0] if results else Outage("stopped")
    if isinstance(result, Outage):
        raise BadInput(f"{origin.robots_url} is unreachable ({result.cause})")
    if not is_success(result.status):
        fetch_went = answered(
            origin, result, 0, Config()
        ).fetch  # as for any crawler, whatever our settings
        return [
            Finding(0, "no-file", f"robots.txt {fetch_went}, so all is allowed.", "")
        ]
    charset = charset_for(origin.robots_url, result.body, encoding, result.charset)
    return lint(result.body, limit, charset)
