"""The state of one request while it is in the downloader, and how it is held.

These invariants hold, and a seeded simulation in the tests checks them:

1. A phase changes only in ``RequestState._move``, and only as ``NEXT`` allows.
2. No request is ALLOWED, QUEUED or DOWNLOADING without a Permit.
3. No more requests are HELD than the limits allow, in all and for each host.
4. A request is QUEUED only while another is DOWNLOADING, whose end will start it.
5. A request that waits for rules does not have its host's turn, since the fetch of
   those rules needs that turn.
6. A CLOSED request has no turn, and no part in any count.
"""

from typing import TYPE_CHECKING, Any, TypeVar

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from .._scrapy.internals import Send
from ..crawl.waiters import Stopping, Waiter
from ..protocol.origins import Origin
from .clocks import Turn, TurnedBack
from .pacer import Pacer
from .permit import Permit
from .phases import (
    ALLOWED,
    CLOSED,
    DOWNLOADING,
    HELD,
    JUDGING,
    NEED_PERMIT,
    NEXT,
    OVERFLOW,
    QUEUED,
    Phase,
)

if TYPE_CHECKING:
    from .active import ActiveRequests

T = TypeVar("T")


class Requeue(BaseException):
    """The request's wait has ended, and it goes back to the scheduler.

    The request has not failed, and nothing may take the end of its wait for permission.
    So this is no Exception, and passes a subclass's ``except Exception`` unseen.
    """


class StartOver(Requeue):
    """The request must pass the middlewares anew, wherever it came from."""


class RequestState:
    """Owns a request's phase, its permit and its claim on its host's turn.

    It lasts for one way through the downloader middlewares. A retry or a redirect gets
    a new one. Variables of this type are called ``page``, since our own requests for
    robots.txt have none.
    """

    # The request has been refused. In a dry run it goes on nevertheless.
    refused = False
    # The request has gone to Scrapy's download slot.
    sent = False
    was_held = False
    permit: Permit | None = None
    # The origin that the request is being judged by, or waits for.
    origin: Origin | None = None
    # This is raised once the middlewares have heard that the request is not sent.
    postponement: Requeue | None = None

    # The next three belong to ``backoff.py``, which explains them.
    ignores_pause = False
    was_probe = False
    retry_is_free = False

    _waiter: Waiter[Any] | None = None
    # The meta keys that we have overridden, each with the request's own value.
    _overridden: tuple[tuple[str, object], ...] = ()

    def __init__(
        self, active: "ActiveRequests", request: Request, *, from_scheduler: bool
    ) -> None:
        self._active = active
        self.request = request
        self.from_scheduler = from_scheduler
        self.phase = JUDGING
        from_component = request.callback is NO_CALLBACK
        meta = request.meta
        redirects = len(meta.get("redirect_urls") or ())
        self.turn = Turn(request.priority, request.url, from_component, redirects)
        # These two are noted before the other middlewares add to the meta.
        self.own_meta_keys = tuple(meta)
        self.own_proxy = meta.get("proxy")

    @property
    def host(self) -> str:
        if self.origin is None:
            return ""
        return self.origin.host

    @property
    def is_waiting(self) -> bool:
        return self.phase in (HELD, OVERFLOW)

    @property
    def can_go_back(self) -> bool:
        """Whether it can go back to the scheduler without being downloaded twice."""
        return self.from_scheduler and not self.sent

    # The request's own coroutine calls these, in this order.

    def begin_judging(self, origin: Origin | None) -> None:
        """An earlier permit no longer counts."""
        if self.phase is not JUDGING:
            self._move(JUDGING)
        self.permit = None
        self.origin = origin

    async def wait_for_rules(self, waiter: Waiter[T]) -> T:
        self.turn.release()
        return await self.wait(waiter, for_rules=True)

    async def wait(
        self, waiter: Waiter[T], *, for_rules: bool = False, for_site: bool = True
    ) -> T:
        """Hold the request until ``waiter`` is done, or raise Requeue.

        Meanwhile our queue skips the site's other requests. Pass ``for_site=False`` for
        a wait that does not concern those. The request stays held until ``allow``, so
        that it is not held and released anew for each wait.
        """
        if waiter.done:
            return await waiter
        if not for_site:
            return await self._suspend(waiter, hold=True)
        with self._active.watcher.waiting(self, for_rules):
            return await self._suspend(waiter, hold=True)

    def note_refusal(self) -> bool:
        """Return True only the first time.

        A dry run may judge a request again and again, and is to report it once.
        """
        is_first = not self.refused
        self.refused = True
        return is_first

    def allow(self, permit: Permit) -> None:
        """Let the request go on to the other middlewares, or raise Requeue."""
        # Thousands of requests can be released at once, and would keep the other sites
        # out of the downloader. The scheduler is fairer. But a request that has its
        # host's turn goes on, since the host's next request waits for it.
        may_go_back = self.phase is HELD and self.can_go_back and not self.turn.granted
        if may_go_back and self._active.is_crowded:
            raise Requeue
        self.permit = permit
        self._move(ALLOWED)

    async def download(
        self, pacer: Pacer, send: Send, request: Request
    ) -> Response | Request:
        """Hand the request to Scrapy's download slot.

        It first waits to be sure of its host's turn, and for room in the downloader.
        """
        permit = self.permit
        assert permit, "a download without a permit"
        turn = self.turn
        try:
            await pacer.begin_download(turn, permit.origin, permit.gateway, self.wait)
            if self.phase is not ALLOWED:
                self._move(ALLOWED)
            if self._active.must_queue:
                self._move(QUEUED)
                await self._suspend(Waiter(), hold=False)
            else:
                self._move(DOWNLOADING)
            self.sent = True
            return await send(request)
        except TurnedBack:
            self.sent = False
            raise
        finally:
            self._move(ALLOWED)
            pacer.end_download(turn, was_sent=self.sent)

    def close(self) -> None:
        if self._overridden:
            self.restore_meta(self.request)
        self.turn.release()
        self._move(CLOSED)

    # Changes to the meta that only the other middlewares are to see.

    def override_meta(self, key: str, value: object) -> None:
        """Set a meta key until the request leaves the downloader."""
        own_value = self.request.meta.get(key)
        self._overridden = ((key, own_value), *self._overridden)
        self.request.meta[key] = value

    def restore_meta(self, request: Request) -> None:
        """``request`` may also be a copy that a middleware has made meanwhile."""
        for key, value in self._overridden:
            if value is None:
                request.meta.pop(key, None)
            else:
                request.meta[key] = value

    # Others call these three during the request's wait. ``_suspend`` uses two of them.

    def hold(self) -> None:
        """Leave the request out of CONCURRENT_REQUESTS, if the limits allow that."""
        if not self._waiter or self._waiter.done or self.phase is HELD:
            return
        if self._active.has_room(self.host):
            self._move(HELD)
            self.was_held = True
        else:
            self._move(OVERFLOW)
            self._active.watcher.note_overflow(self)

    def start_download(self) -> None:
        """End the wait of a request that is QUEUED."""
        assert self._waiter
        self._move(DOWNLOADING)
        self._waiter.resolve(None)

    def interrupt(self) -> None:
        """Call off the request's wait, if it has one. ``_suspend`` raises Requeue."""
        if self._waiter:
            self._waiter.fail(Stopping())

    async def _suspend(self, waiter: Waiter[T], *, hold: bool) -> T:
        engine = self._active.engine
        self._waiter = waiter
        try:
            if self.from_scheduler and engine.closing:
                self.interrupt()
            elif hold:
                self.hold()
            result = await waiter
        except Stopping:
            raise Requeue from None
        finally:
            self._waiter = None
        if self.from_scheduler and engine.closing:
            raise Requeue
        if self.can_go_back and engine.paused:
            raise Requeue
        return result

    def _move(self, phase: Phase) -> None:
        before = self.phase
        if phase is before:
            return
        assert phase in NEXT[before], f"{before.name} cannot become {phase.name}"
        assert self.permit or phase not in NEED_PERMIT, f"{phase.name} without a permit"
        self.phase = phase
        self._active.note_move(self, before, phase)
