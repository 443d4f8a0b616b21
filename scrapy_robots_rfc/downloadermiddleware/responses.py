"""The step that checks a response, after all middlewares and before the spider."""

from scrapy import Request
from scrapy.http import Response

from .._scrapy.spiders import is_for_sitemap
from ..crawl.errors import RobotsDenied
from ..protocol.origins import origin_of
from ..robotstxt.proof import PROOF, Proof, add_purposes
from ..robotstxt.routes import Stage
from ..throttle.permit import Permit
from ..throttle.request_state import RequestState
from .parts import Parts


class ResponseCheck:
    """Withholds a response that must not be used, and gives the others their proof."""

    def __init__(self, parts: Parts) -> None:
        self._browser = parts.browser
        self._config = parts.context.config
        self._context = parts.context
        self._enforcer = parts.enforcer

    async def check(self, page: RequestState, response: Response) -> Response:
        if page.origin is None:
            self._note_answer(page.request)
        # A middleware may have answered with a download of its own.
        source = response.request or page.request
        permit = page.permit
        if permit is None:
            proof = None
        elif self._covers(page, permit, response):
            proof = permit.proof
        else:
            proof = await self._judge_landing(page, permit, source, response)
        if self._config.purposes:
            await self._judge_reservations(page, response)
            if not is_for_sitemap(page.request):
                add_purposes(proof, self._config.purposes)
        if proof:
            source.meta[PROOF] = proof
        else:
            source.meta.pop(PROOF, None)
        return response

    def _note_answer(self, request: Request) -> None:
        """For an exempt request, no fetch of robots.txt has shown the site alive."""
        origin = origin_of(request.url)
        if origin:
            self._context.answered.add(origin)

    def _covers(self, page: RequestState, permit: Permit, response: Response) -> bool:
        url = response.url
        # A gateway's middleware may have given the response the page's own URL.
        if url == permit.page_url:
            url = permit.url
        if page.sent:
            # The crawler's name was compared just before the request was sent.
            return permit.covers(url, permit.agent)
        return permit.covers(url, self._context.identity.agent(page.request))

    async def _judge_landing(
        self, page: RequestState, permit: Permit, source: Request, response: Response
    ) -> Proof | None:
        """Judge a download that has ended at another URL than the permit is for."""
        stage = Stage.PREPARED
        if "cached" in response.flags:
            stage = Stage.NEW
        url = response.url
        wait = page.wait_for_rules
        if not self._browser.has_judged(page.request, response):
            return await self._enforcer.enforce_landing(
                source, url, stage, wait, page.note_refusal
            )
        if self._config.browser == "off":
            return permit.proof
        # A script can change a page's URL without a request, so nothing is refused.
        proof = await self._enforcer.proof_if_allowed(source, url, stage, wait)
        return proof or permit.proof

    async def _judge_reservations(self, page: RequestState, response: Response) -> None:
        """A page's own headers and tags may reserve it from the crawl's purposes."""
        url = response.url
        if page.permit and url == page.permit.url:
            url = page.permit.page_url
        try:
            self._enforcer.enforce_reservations(
                page.request, response, url, page.note_refusal
            )
        except RobotsDenied:
            await self._browser.close_page(page.request)
            raise
