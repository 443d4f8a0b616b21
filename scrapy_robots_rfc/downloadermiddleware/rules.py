"""The step that gets a site's rules, and gives a request its permit or refuses it.

The verdict itself comes from ``robotstxt/verdicts.py``, which also says how to add a
reason for refusing a URL.
"""

from scrapy import Request

from ..protocol.origins import Origin, is_robots_url
from ..robotstxt.proof import Proof, proof_of
from ..robotstxt.routes import Stage
from ..robotstxt.site import Site
from ..throttle.clocks import TurnedBack
from ..throttle.permit import Permit
from ..throttle.request_state import RequestState
from .delays import Delays
from .parts import Parts
from .rewrites import Target


class RulesExpired(TurnedBack):
    """The rules that allowed a request have expired or changed before it was sent."""


class RuleCheck:
    """Makes permits, and says later whether they still hold."""

    def __init__(self, parts: Parts, delays: Delays) -> None:
        self._context = parts.context
        self._deferrals = parts.deferrals
        self._delays = delays
        self._back_off = parts.back_off
        self._enforcer = parts.enforcer
        self._fetcher = parts.sites.fetcher
        self._identity = parts.context.identity
        self._memory = parts.sites.memory
        self._sites = parts.sites

    async def permit(
        self, page: RequestState, target: Target, *, again: bool = False
    ) -> Permit:
        """Wait for the site's rules and judge by them. A refusal is raised.

        ``again`` says that the rules of an earlier permit expired while it waited.
        """
        request = target.request
        origin = target.origin
        agent = self._identity.agent(request)
        if origin is None:
            return _new_permit(target, agent, proof_of(agent))
        if self._fetcher.waits_for(request):
            # A middleware needs this download before it lets robots.txt be fetched.
            return _new_permit(target, agent, None)

        site = await self._rules_for(page, target, origin, again=again)
        if site.filtered and target.stage is Stage.NEW and target.url == request.url:
            # A middleware has dropped our request for robots.txt. If the middlewares
            # let this page pass, the file is fetched past them, and it is judged then.
            permit = _new_permit(target, agent, None)
            permit.is_provisional = True
            return permit

        proof = await self._enforcer.enforce(
            site, request, target.url, page.wait_for_rules, page.note_refusal, agent
        )
        permit = _new_permit(target, agent, target.mirrors_proof or proof)
        permit.is_judged = True
        permit.is_cache_only = site.cache_only
        permit.rules = self._memory.reference_to(site)
        return permit

    def still_valid(self, page: RequestState, permit: Permit) -> bool:
        """Whether the permit holds after a wait for the host's turn."""
        if permit.rules is None:
            return True
        return self._memory.still_good(permit.rules, page.turn.number, restore=True)

    def covers(self, page: RequestState, request: Request) -> bool:
        """Whether the request has a permit for its present URL and User-Agent.

        A later middleware may have changed either, or a subclass may have skipped us.
        """
        permit = page.permit
        if permit is None:
            return False
        return permit.covers(request.url, self._identity.agent(request))

    def confirm(self, page: RequestState) -> None:
        """Raise RulesExpired unless the permit holds at the moment of sending."""
        permit = page.permit
        if permit is None or permit.rules is None:
            return
        if not self._memory.still_good(permit.rules, page.turn.number):
            raise RulesExpired

    async def _rules_for(
        self, page: RequestState, target: Target, origin: Origin, *, again: bool
    ) -> Site:
        """Return what to judge by. This may be a site that has been given up."""
        if self._back_off.concerns(origin) and not self._sites.has_fresh(origin):
            await self._delays.wait_out_pause(page, target, origin, for_robots_txt=True)
        site = self._sites.without_asking(origin, target.url, target.request)
        if site:
            return site
        while True:
            site = await self._sites.get(
                origin,
                target.request,
                page.wait_for_rules,
                stage=target.stage,
                again=again,
            )
            if not site.trouble:
                return site
            tries_again = await self._wait_for_next_try(page, target, site)
            if not tries_again:
                return site

    async def _wait_for_next_try(
        self, page: RequestState, target: Target, site: Site
    ) -> bool:
        """For a site in trouble. Return False if the request is to be judged now."""
        trouble = site.trouble
        if not trouble or not site.is_down or self._context.config.dry_run:
            return False
        # A request that an own rule allows has waited only to learn the site's delay.
        if trouble.time_is_up and await self._enforcer.own_rule_decides(
            site, target.request, target.url, page.wait
        ):
            return False
        if await self._deferrals.wait_for_next_try(page, site.origin, trouble):
            return True
        # The request has had all its tries, so Scrapy is not to retry its error.
        page.override_meta("dont_retry", True)
        if is_robots_url(target.url) and trouble.asks_to_wait:
            # That URL is always allowed, but it would come before Retry-After is over.
            self._delays.give_up(page, target, site.origin, trouble, of_pages=False)
        return False


def _new_permit(target: Target, agent: str, proof: Proof | None) -> Permit:
    url = target.request.url
    return Permit(url, agent, target.origin, target.url, target.gateway, proof)
