"""Acts on verdicts. An allowed URL gets a proof, and a refused one an error.

Every refusal is recorded. In a dry run it is only recorded, and nothing is raised.
"""

from collections.abc import Callable
from functools import partial
from logging import ERROR, WARNING

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.signals import request_scheduled

from .._scrapy.spiders import is_for_sitemap
from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied, RobotsUnreachable
from ..crawl.trouble import Trouble
from ..crawl.waiters import Wait, just_wait
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, is_robots_url
from ..protocol.training import name_behind
from ..protocol.verdict import Reason, Verdict
from ..reporting.blocks import PAGES_REFUSED, SiteNote, explain
from ..reporting.text import loggable
from .cache import SiteCache
from .images import ReservedImages
from .pages import reservation_in
from .proof import Proof, proof_of
from .routes import Stage
from .site import Site, describe_outage
from .troubles import report_given_up
from .verdicts import judge_sitemap

# A request may be judged more than once. This is asked at each refusal, and returns
# False if the refusal has been recorded already.
IsNews = Callable[[], bool]

_WITHHELD = (
    "A response is withheld because its download ended at %s, which robots.txt "
    "forbids. The download handler or a middleware followed a redirect by itself, so "
    "the site was asked for it. Leave redirects to Scrapy where you can: with Zyte API "
    "do not set followRedirect, and with scrapy-impersonate leave allow_redirects out "
    "of impersonate_args. The stat robots_rfc/withheld counts further cases."
)
_FILTERED = (
    "%s %s, so the site's requests fail. "
    "Have your middlewares let requests for robots.txt pass."
)
_GAVE_UP_ON_PAGES = (
    "Gave up on %s, which %s. Its requests fail, until a later try succeeds."
)


def _always() -> bool:
    return True


class Enforcer:
    """Judges the URLs that a request leads to.

    ``on_rules`` gets each copy that a URL is judged by, with the crawler's name.
    """

    def __init__(
        self,
        context: CrawlContext,
        sites: SiteCache,
        on_rules: Callable[[Site, str], None],
    ) -> None:
        self._context = context
        self._identity = context.identity
        self._is_dry_run = context.config.dry_run
        self._has_purposes = bool(context.config.purposes)
        self._sites = sites
        self._on_rules = on_rules
        self._images = ReservedImages()
        if context.config.trains:
            context.crawler.signals.connect(self._images.mark, request_scheduled)
        self._has_warned_of_withholding = False

    async def enforce(
        self,
        site: Site,
        request: Request,
        url: str,
        wait: Wait = just_wait,
        is_news: IsNews = _always,
        agent: str = "",
    ) -> Proof:
        """Return the proof that ``url`` is allowed, or else raise its refusal.

        ``agent`` is the crawler's name for this request, if the caller has it at hand.
        """
        agent = agent or self._identity.agent(request)
        verdict = self._sites.verdict_at_once(site, url, agent)
        if verdict is None:
            verdict = await self._sites.verdict(site, url, agent, wait)
        if self._has_purposes:
            verdict = await self._as_sitemap_or_image(
                verdict, site, request, url, agent, wait
            )
        self._on_rules(site, agent)
        name = site.group(agent).name
        if verdict.allowed:
            return proof_of(name, verdict, site.copy)

        if verdict.reason is Reason.unreachable:
            self._report_unreachable(site)
        name = name_behind(verdict, name)
        refused = _with_url(request, url)
        self._record(refused, verdict, site.origin, name, site.note(agent), is_news)
        if self._is_dry_run:
            return proof_of(name, verdict, site.copy)
        raise _error_for(verdict, site.fetch, site.error, site.trouble)

    async def _as_sitemap_or_image(
        self,
        verdict: Verdict,
        site: Site,
        request: Request,
        url: str,
        agent: str,
        wait: Wait,
    ) -> Verdict:
        """Purposes treat sitemaps and images apart, which a URL alone does not show."""
        config = self._context.config
        if verdict.reason is Reason.usage and is_for_sitemap(request):
            client = self._context.scrapy.client
            question = partial(judge_sitemap, site, url, agent, config, client)
            return await self._sites.ask(site, question, wait)
        if verdict.allowed and not config.exempts(site.origin.host):
            reservation = self._images.before_fetching(request, url)
            if reservation:
                return Verdict(False, Reason.usage, 0, reservation)
        return verdict

    async def own_rule_decides(
        self, site: Site, request: Request, url: str, wait: Wait
    ) -> bool:
        agent = self._identity.agent(request)
        verdict = await self._sites.verdict(site, url, agent, wait)
        return verdict.reason is Reason.own_rule

    async def enforce_landing(
        self,
        request: Request,
        url: str,
        stage: Stage,
        wait: Wait = just_wait,
        is_news: IsNews = _always,
    ) -> Proof | None:
        """As ``enforce``, for another URL at which the request's download has ended.

        It is too late to keep that request from the site, but the response can still be
        withheld from the spider.
        """
        origin = self._context.governing_redirect(request, url)
        if origin is None:
            return proof_of(self._identity.agent(request))
        site = await self._sites.for_url(origin, url, request, wait, stage=stage)
        if site.filtered and stage is Stage.NEW and not site.url:
            # A middleware replays pages by itself. It has no robots.txt to give, and we
            # must not go past it to the site.
            return None
        try:
            return await self.enforce(site, request, url, wait, is_news)
        except RobotsDenied:
            self._report_withheld(url)
            raise

    async def proof_if_allowed(
        self, request: Request, url: str, stage: Stage, wait: Wait
    ) -> Proof | None:
        """Judge a URL that may never have been asked for. Nothing is refused."""
        agent = self._identity.agent(request)
        origin = self._context.governing_redirect(request, url)
        if origin is None:
            return proof_of(agent)
        site = await self._sites.for_url(origin, url, request, wait, stage=stage)
        verdict = await self._sites.verdict(site, url, agent, wait)
        if not verdict.allowed:
            return None
        return proof_of(site.group(agent).name, verdict, site.copy)

    def enforce_reservations(
        self, request: Request, response: Response, url: str, is_news: IsNews
    ) -> None:
        """Refuse the page at ``url`` if it withholds itself from our purposes."""
        if is_robots_url(url) or is_for_sitemap(request):
            return
        config = self._context.config
        origin = self._context.governing_redirect(request, url)
        if origin is None or config.exempts(origin.host):
            return
        agent = self._identity.agent(request)
        reservation = reservation_in(response, agent, config.purposes)
        if not reservation and config.trains:
            reservation = self._images.after_fetching(request, response, url, agent)
        if reservation:
            verdict = Verdict(False, Reason.usage, 0, reservation)
            refused = _with_url(request, url)
            self.refuse(refused, verdict, origin, agent, SiteNote(""), is_news)

    def refuse(
        self,
        request: Request,
        verdict: Verdict,
        origin: Origin,
        name: str,
        note: SiteNote,
        is_news: IsNews,
    ) -> None:
        """Record and raise a refusal that does not come from a Site's rules."""
        self._record(request, verdict, origin, name, note, is_news)
        if not self._is_dry_run:
            raise _error_for(verdict, note.fetch)

    def give_up(
        self, request: Request, origin: Origin, trouble: Trouble, *, of_pages: bool
    ) -> Exception:
        """Record that a request fails with its site, and return the errback's error.

        ``of_pages`` says that the trouble is with the site's pages, not its robots.txt.
        """
        context = self._context
        if of_pages:
            fetch = f"{PAGES_REFUSED} ({trouble.failure.cause})"
            topic = "were given up for refusing pages"
            context.log.of_site(ERROR, topic, _GAVE_UP_ON_PAGES, origin.host, fetch)
        else:
            fetch = describe_outage(trouble.failure)
            report_given_up(context, origin.robots_url, fetch)
        agent = self._identity.agent(request)
        context.block(request, UNREACHABLE, origin, agent, SiteNote(fetch))
        return _error_for(UNREACHABLE, fetch, trouble.failure.error, trouble)

    def _record(
        self,
        request: Request,
        verdict: Verdict,
        origin: Origin,
        name: str,
        note: SiteNote,
        is_news: IsNews,
    ) -> None:
        if is_news():
            self._context.block(request, verdict, origin, name, note)

    def _report_unreachable(self, site: Site) -> None:
        url = site.origin.robots_url
        if site.filtered:
            topic = "were blocked since a middleware dropped their robots.txt"
            self._context.log.of_site(WARNING, topic, _FILTERED, url, site.fetch)
        elif site.trouble:
            report_given_up(self._context, url, site.fetch)

    def _report_withheld(self, url: str) -> None:
        self._context.crawler.stats.inc_value("robots_rfc/withheld")
        if not self._has_warned_of_withholding:
            self._has_warned_of_withholding = True
            without_query = url.partition("?")[0]
            self._context.log.say(WARNING, _WITHHELD, loggable(without_query))


def _with_url(request: Request, url: str) -> Request:
    if url == request.url:
        return request
    return request.replace(url=url)


def _error_for(
    verdict: Verdict,
    fetch: str,
    cause: Exception | None = None,
    trouble: Trouble | None = None,
) -> Exception:
    """An unreachable site has refused nothing, so its requests get no RobotsDenied."""
    if verdict.reason is not Reason.unreachable:
        return RobotsDenied(verdict, explain(verdict, fetch))
    is_dead = trouble is not None and not trouble.is_outage
    if is_dead and cause and not isinstance(cause, IgnoreRequest):
        # The request gets the network's own error, as it would without us.
        return cause.with_traceback(None)
    error = RobotsUnreachable(verdict, explain(verdict, fetch))
    error.__cause__ = cause
    return error
