"""The way of one request through Scrapy's downloader.

    the scheduler, or engine.download
      download                     runs around all downloader middlewares
        process_request -> check   gets a verdict, and waits for the host's turn
        the later middlewares      may change, answer or drop the request
        _send                      makes sure of the turn, and waits for room
          Scrapy's download slot
            hand_over              runs right around the download handler
        the middlewares again      see the response
    the spider

Of these, Scrapy itself calls only ``process_request``. ``_scrapy/downloader.py`` puts
the others in place. ``throttle/__init__.py`` says how a request waits, and what ends
its wait. The variable ``page`` is a request's RequestState, and this folder's
``__init__.py`` explains the other words.
"""

from collections.abc import Awaitable
from functools import partial

from scrapy import Request
from scrapy.http import Response

from .._scrapy.internals import Chain, Send
from ..crawl.errors import RobotsDenied
from ..crawl.marks import is_robots_fetch
from ..crawl.waiters import Stopping
from ..robotstxt.routes import Stage
from ..throttle.clocks import TurnedBack
from ..throttle.request_state import RequestState, Requeue
from .delays import Delays
from .offsite import OffsiteLogins
from .outside_fetches import OutsideFetches
from .own_fetches import OwnFetches
from .parts import Parts
from .postponing import Postponing
from .replay import Replay
from .responses import ResponseCheck
from .rewrites import Rewrites
from .rules import RuleCheck, RulesExpired
from .tracking import Tracking
from .zyte import ZyteRedirects


class RequestFlow:
    """Takes each request through the steps, in their order. It owns no state."""

    def __init__(
        self, parts: Parts, outside_fetches: OutsideFetches, postponing: Postponing
    ) -> None:
        self._is_dry_run = parts.context.config.dry_run
        self._active = parts.active
        self._browser = parts.browser
        self._requeuer = parts.requeuer
        self._postponing = postponing
        self._delays = Delays(parts, outside_fetches)
        self._offsite_logins = OffsiteLogins(parts.context.crawler)
        self._own_fetches = OwnFetches(parts, outside_fetches)
        self._replay = Replay(parts)
        self._responses = ResponseCheck(parts)
        self._rewrites = Rewrites(parts)
        self._rules = RuleCheck(parts, self._delays)
        self._tracking = Tracking(parts)
        self._zyte = ZyteRedirects(parts.context.crawler.settings)

    async def download(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """``chain`` runs the middlewares, and ``send`` goes to the download slot."""
        if is_robots_fetch(request):
            return await self._own_fetches.download(chain, send, request)
        self._offsite_logins.note(request)
        page = self._tracking.open(request)
        result: Response | Request | None = None
        try:
            middlewares = chain(partial(self._send, page, send), page.request)
            outcome = await self._delays.watch(page, middlewares)
            if isinstance(outcome, Response):
                result = await self._responses.check(page, outcome)
            else:
                result = self._rewrites.follow(page, outcome)
        except (Requeue, Stopping) as reason:
            result = self._requeuer.requeue(page, reason)
        except RobotsDenied as denied:
            raise self._tracking.note_denied(page, denied) from None
        finally:
            self._tracking.close(page, result)
        return result

    async def check(self, page: RequestState, request: Request, stage: Stage) -> None:
        """Return once the request has a permit and its host's turn.

        Any step may raise Requeue instead. Getting the permit may raise a refusal, and
        a wait raises an error if the host is given up.
        """
        target = await self._rewrites.target_of(page, request, stage)
        permit = await self._rules.permit(page, target)
        while True:
            may_have_waited = await self._delays.wait(page, target, permit)
            if not may_have_waited or self._rules.still_valid(page, permit):
                break
            permit = await self._rules.permit(page, target, again=True)
        page.allow(permit)

    async def _send(
        self, page: RequestState, send: Send, request: Request
    ) -> Response | Request:
        """Send a request that no middleware has answered or dropped."""
        try:
            if not self._rules.covers(page, request):
                self._rewrites.note_change(page, request)
                await self.check(page, request, Stage.PREPARED)
            self._replay.refuse_if_missing(page, request)
            send = self._browser.around(send, request, page.note_refusal)
            while True:
                try:
                    return await self._delays.send(page, send, request)
                except RulesExpired:
                    await self.check(page, request, Stage.PREPARED)
        except (Requeue, TurnedBack) as reason:
            raise self._postponing.postpone(page, reason) from None

    def hand_over(
        self, handler: Send, request: Request
    ) -> Awaitable[Response | Request]:
        """Give the request to the download handler, unless it must wait after all.

        It may have stood in its download slot for long. If its rules have expired or
        its host has begun a pause meanwhile, TurnedBack is raised, for ``_send``.
        """
        self._offsite_logins.remove_from(request)
        page = self._active.get(request)
        if page is None and is_robots_fetch(request):
            return self._own_fetches.hand_over(handler, request)
        if page is None or self._is_dry_run:
            return handler(request)
        self._rules.confirm(page)
        handler = self._zyte.around(handler, request)
        return self._delays.hand_over(page, handler, request)
