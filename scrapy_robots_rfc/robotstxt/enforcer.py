"""What follows from a verdict: its proof, or a record and an error."""

from collections.abc import Callable
from logging import ERROR, WARNING

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied, RobotsUnreachable
from ..crawl.trouble import Trouble
from ..crawl.waiters import Wait, just_wait
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, is_robots_url
from ..protocol.verdict import Reason, Verdict
from ..reporting.blocks import PAGES_REFUSED, SiteNote, explain
from ..reporting.text import loggable
from .cache import SiteCache
from .loader import report_given_up
from .pages import reservation_in
from .proof import Proof, proof_of
from .routes import Stage
from .site import Site, describe_outage

IsNews = Callable[
    [], bool
]  # asked at a refusal; one that is no news is not recorded again

_WITHHELD = (
    "A response is withheld because its download ended at %s, which robots.txt forbids. The download handler or a "
    "middleware followed a redirect by itself, so the site was asked for it. Leave redirects to Scrapy where you can: "
    "with Zyte API do not set followRedirect, and with scrapy-impersonate leave allow_redirects out of "
    "impersonate_args. The stat robots_rfc/withheld counts further cases."
)
_FILTERED = "%s %s, so the site's requests fail. Have your middlewares let requests for robots.txt pass."


def _always() -> bool:
    return True


def _at(url: str, request: Request) -> Request:
    return request if url == request.url else request.replace(url=url)


class Enforcer:
    """Judges the URLs that a request leads to. ``on_rules`` gets each copy that it judges by, with our name."""

    def __init__(
        self,
        context: CrawlContext,
        sites: SiteCache,
        on_rules: Callable[[Site, str], None],
    ) -> None:
        self._context = context
        self._sites = sites
        self._on_rules = on_rules
        self._warned = False

    async def enforce(
        self,
        site: Site,
        request: Request,
        url: str,
        wait: Wait = just_wait,
        is_news: IsNews = _always,
    ) -> Proof:
        agent = self._context.identity.agent(request)
        verdict = await self._sites.verdict(site, url, agent, wait)
        self._on_rules(site, agent)
        if not verdict.allowed:
            if site.filtered and verdict.reason is Reason.unreachable:
                topic = "were blocked since a middleware dropped their robots.txt"
                self._context.log.of_site(
                    WARNING, topic, _FILTERED, site.origin.robots_url, site.fetch
                )
            elif site.trouble and verdict.reason is Reason.unreachable:
                report_given_up(self._context, site.origin.robots_url, site.fetch)
            self.refuse(
                _at(url, request),
                verdict,
                site.origin,
                site.name(agent),
                site.note(agent),
                is_news,
                site,
            )
        return proof_of(site.name(agent), verdict, site.copy)

    async def own_rule_decides(
        self, site: Site, request: Request, url: str, wait: Wait
    ) -> bool:
        verdict = await self._sites.verdict(
            site, url, self._context.identity.agent(request), wait
        )
        return verdict.reason is Reason.own_rule

    async def enforce_landing(
        self,
        request: Request,
        url: str,
        stage: Stage,
        wait: Wait = just_wait,
        is_news: IsNews = _always,
    ) -> Proof | None:
        """The download of ``request`` has ended at ``url``, and it is too late to keep that from the site."""
        if not (origin := self._context.governing_redirect(request, url)):
            return proof_of(self._context.identity.agent(request))
        site = await self._sites.for_url(origin, url, request, wait, stage=stage)
        if site.filtered and stage is Stage.NEW and not site.url:
            return None  # a project's own replay, which has no robots.txt and must reach no site
        try:
            return await self.enforce(site, request, url, wait, is_news)
        except RobotsDenied:
            self._context.crawler.stats.inc_value("robots_rfc/withheld")
            if not self._warned:
                self._warned = True
                self._context.log.say(
                    WARNING, _WITHHELD, loggable(url.partition("?")[0])
                )
            raise

    async def proof_if_allowed(
        self, request: Request, url: str, stage: Stage, wait: Wait
    ) -> Proof | None:
        """For a URL that may never have been asked for, so that there is nothing to refuse."""
        agent = self._context.identity.agent(request)
        if not (origin := self._context.governing_redirect(request, url)):
            return proof_of(agent)
        site = await self._sites.for_url(origin, url, request, wait, stage=stage)
        verdict = await self._sites.verdict(site, url, agent, wait)
        return (
            proof_of(site.name(agent), verdict, site.copy) if verdict.allowed else None
        )

    def enforce_reservations(
        self, request: Request, response: Response, url: str, is_news: IsNews
    ) -> None:
        """``response`` is the page at ``url``, and may itself say what it must not be used for."""
        context = self._context
        origin = (
            None if is_robots_url(url) else context.governing_redirect(request, url)
        )
        if origin and not context.config.exempts(origin.host):
            agent = context.identity.agent(request)
            if source := reservation_in(response, agent, context.config.purposes):
                verdict = Verdict(False, Reason.usage, 0, source)
                self.refuse(
                    _at(url, request), verdict, origin, agent, SiteNote(""), is_news
                )

    def give_up(
        self, request: Request, origin: Origin, trouble: Trouble, *, of_pages: bool
    ) -> Exception:
        """Record that a request fails with its site, without a look at the rules. The result is for its errback."""
        context = self._context
        if of_pages:
            fetch = f"{PAGES_REFUSED} ({trouble.failure.cause})"
            message = "Gave up on %s, which %s. Its requests fail, until a later try succeeds."
            context.log.of_site(
                ERROR, "were given up for refusing pages", message, origin.host, fetch
            )
        else:
            fetch = describe_outage(trouble.failure)
            report_given_up(context, origin.robots_url, fetch)
        context.block(
            request,
            UNREACHABLE,
            origin,
            context.identity.agent(request),
            SiteNote(fetch),
        )
        return _error_for(UNREACHABLE, fetch, trouble.failure.error, trouble)

    def refuse(
        self,
        request: Request,
        verdict: Verdict,
        origin: Origin,
        name: str,
        note: SiteNote,
        is_news: IsNews,
        site: Site | None = None,
    ) -> None:
        """In a dry run it only records."""
        if is_news():
            self._context.block(request, verdict, origin, name, note)
        if not self._context.config.dry_run:
            raise _error_for(
                verdict,
                note.fetch,
                site.error if site else None,
                site.trouble if site else None,
            )


def _error_for(
    verdict: Verdict, fetch: str, cause: Exception | None, trouble: Trouble | None
) -> Exception:
    """An outage is no refusal. A dead site's requests get the network's own error, as they would without us."""
    if verdict.reason is not Reason.unreachable:
        return RobotsDenied(verdict, explain(verdict, fetch))
    if (
        trouble
        and not trouble.is_outage
        and cause
        and not isinstance(cause, IgnoreRequest)
    ):
        return cause.with_traceback(None)
    error = RobotsUnreachable(verdict, explain(verdict, fetch))
    error.__cause__ = cause
    return error
