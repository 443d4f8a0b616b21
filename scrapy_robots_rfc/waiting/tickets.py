"""The ticket of a request in the downloader, which is the only code that changes its state.

Theory of operation
-------------------
A request that must wait stays where it is, as a suspended coroutine, so it keeps its identity and passes no filter
twice. But Scrapy counts it against CONCURRENT_REQUESTS, and a few such requests would stop every other site. So we
*hold* it: the downloader leaves it out of that count, and the engine takes another request from the scheduler.

Each page request has a Ticket for one way through the downloader middlewares. ``states.py`` lists its states.

A ticket keeps its state from one wait to the next, so that it is not held and released over and over. One that has
been held and counts again is *released*. The engine has filled the downloader meanwhile, so only released requests
can push it past its limit. That is what QUEUED is for, and why most of a crowd that is released at once goes back to
the scheduler instead.

A request from the scheduler also goes back there if its wait ends while the engine is paused, and at once when the
crawl closes. One from ``engine.download``, such as a media pipeline's, has nowhere to go, and sees its waits out.

Invariants
----------
1. A state changes only in ``Ticket._move``, and only as ``NEXT`` allows.
2. No ticket is ADMITTED, QUEUED or DOWNLOADING without an Admission, which is made only after an allowing verdict.
   The one exception is provisional, and covers no download.
3. No more tickets are HELD than the limits allow, in all and for each host.
4. A ticket is QUEUED only while another is DOWNLOADING, whose end will start it.
5. A ticket that waits for rules has no turn at its host, since the fetch of those rules needs it.
6. A CLOSED ticket has no turn, no timer and no part in any count.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Protocol, TypeVar

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ..crawl.internals import Send
from ..crawl.runtime import Stopping, Timer, TimeSource, Waiter
from ..protocol.origins import Origin
from .clocks import Turn, TurnedBack
from .limits import Limits
from .states import (
    ADMITTED,
    CLOSED,
    DOWNLOADING,
    HELD,
    JUDGING,
    NEXT,
    OVERFLOW,
    QUEUED,
    WAITING,
    State,
)

T = TypeVar("T")

SLOW_FETCH = 0.25  # seconds after which a download of robots.txt stops counting too


class Requeue(BaseException):
    """The request goes back to the scheduler.

    This is no Exception, so that it passes ``process_exception`` and a subclass's ``except`` unseen: the request has
    not failed, and nothing may take the end of its wait for permission.
    """


class StartOver(Requeue):
    """The request passes the middlewares anew, even if it did not come from the scheduler."""


class Admission(NamedTuple):
    """What an allowing verdict was given for."""

    url: str
    agent: str
    origin: Origin | None  # None if robots.txt has no say
    via: Origin | None = (
        None  # where it is sent, if a middleware has put it in the place of a request for ``origin``
    )
    original: str = ""  # the URL of that request, or else its own
    cache_only: bool = (
        False  # Scrapy's HTTP cache may answer it, but the site may not be asked
    )
    provisional: bool = (
        False  # the other middlewares may see it, but it is judged only after them
    )
    proof: dict[str, Any] | None = (
        None  # for its response; None if there was no verdict
    )
    receipt: Any = None  # by which the cache tells whether the verdict still holds

    def covers(self, url: str, agent: str) -> bool:
        return self.url == url and self.agent == agent and not self.provisional


class Engine(Protocol):
    """What tickets need of Scrapy's engine."""

    @property
    def concurrency(self) -> int: ...
    @property
    def closing(self) -> bool: ...
    @property
    def paused(self) -> bool: ...
    def wake(self) -> None: ...


class Watcher(NamedTuple):
    """What is told of waits."""

    waiting: Callable[
        ["Ticket", bool], AbstractContextManager[None]
    ]  # around each; True if it is for rules
    note_hold: Callable[[], None]
    note_overflow: Callable[["Ticket"], None]


class Ticket:
    """Owns one request's state, its admission, and its claim on its host's turn. Leaving ``with`` closes it."""

    __slots__ = (
        "_overridden",
        "_tickets",
        "_waiter",
        "admission",
        "from_scheduler",
        "ignores_pause",
        "origin",
        "own_meta_keys",
        "own_proxy",
        "refused",
        "request",
        "retry_is_free",
        "sent",
        "state",
        "turn",
        "was_held",
        "was_probe",
        "withdrawal",
    )

    def __init__(
        self, tickets: "Tickets", request: Request, *, from_scheduler: bool
    ) -> None:
        self._tickets = tickets
        self._waiter: Waiter[Any] | None = None
        self.request = request
        self.from_scheduler = from_scheduler
        self.state = JUDGING
        self.admission: Admission | None = None
        self.turn = Turn(
            request.priority,
            from_component=request.callback is NO_CALLBACK,
            url=request.url,
        )
        self.origin: Origin | None = None
        self.refused = self.sent = self.was_held = False
        self.own_meta_keys = tuple(
            request.meta
        )  # before the other middlewares add theirs
        self._overridden: tuple[
            tuple[str, object], ...
        ] = ()  # meta keys, with their own values
        self.withdrawal: Requeue | None = (
            None  # to be raised once the middlewares have heard that it is not sent
        )
        # The rest is for backoff.py.
        self.own_proxy = request.meta.get("proxy")
        self.ignores_pause = self.was_probe = self.retry_is_free = False

    @property
    def host(self) -> str:
        return self.origin.host if self.origin else ""

    @property
    def number(self) -> int:
        """No other ticket has it."""
        return self.turn.rank[1]

    @property
    def is_waiting(self) -> bool:
        return self.state in (WAITING, HELD, OVERFLOW)

    @property
    def can_go_back(self) -> bool:
        """To the scheduler, without being downloaded twice."""
        return self.from_scheduler and not self.sent

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *exception: object) -> None:
        self.restore_meta(self.request)
        self.turn.release()
        self._move(CLOSED)

    def begin_judging(self, origin: Origin | None) -> None:
        """Whatever it was admitted for no longer counts."""
        self._move(JUDGING)
        self.admission, self.origin = None, origin

    def note_refusal(self) -> bool:
        """True the first time. A dry run judges a request again and again, and reports it once."""
        first, self.refused = not self.refused, True
        return first

    def override_meta(self, key: str, value: object) -> None:
        """For as long as the request is with the middlewares."""
        self._overridden = ((key, self.request.meta.get(key)), *self._overridden)
        self.request.meta[key] = value

    def restore_meta(self, request: Request) -> None:
        """Also for a copy that a middleware has made meanwhile."""
        for key, value in self._overridden:
            request.meta[key] = value
            if value is None:
                del request.meta[key]

    def admit(self, admission: Admission) -> Admission:
        # Thousands can be released at once, and would keep the other sites out of the downloader. The scheduler
        # is fairer. But a request that has its host's turn is no crowd, and the next one waits for it.
        if (
            self.state is HELD
            and self.can_go_back
            and not self.turn.granted
            and self._tickets.crowded
        ):
            raise Requeue
        self.admission = admission
        self._move(ADMITTED)
        return admission

    async def wait(
        self,
        waiter: Waiter[T],
        patience: float = 0,
        *,
        for_rules: bool = False,
        for_site: bool = True,
    ) -> T:
        """Wait, and be held once ``patience`` seconds have passed. Unless ``for_site``, it holds up no other."""
        if waiter.done:
            return await waiter
        if self.state in (JUDGING, ADMITTED):
            self._move(WAITING)
        timer: Timer | None = None
        if patience > 0 and self.state is WAITING:
            timer = self._tickets.time.call_later(patience, self.hold)
        try:
            with (
                self._tickets.watcher.waiting(self, for_rules)
                if for_site
                else nullcontext()
            ):
                return await self._suspend(waiter, hold=not timer)
        finally:
            if timer:
                timer.cancel()

    async def wait_for_rules(self, waiter: Waiter[T], patience: float = 0) -> T:
        self.turn.release()
        return await self.wait(waiter, patience, for_rules=True)

    async def download(self, send: Send, request: Request) -> Response | Request:
        self._move(ADMITTED)
        try:
            if self._tickets.must_queue:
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
            self._move(ADMITTED)

    # These three are called from outside the request's coroutine.

    def hold(self) -> None:
        if self._waiter and not self._waiter.done and self.state is not HELD:
            self._move(HELD if self._tickets.has_room(self.host) else OVERFLOW)
            if self.state is OVERFLOW:
                self._tickets.watcher.note_overflow(self)

    def start_download(self) -> None:
        assert self._waiter
        self._move(DOWNLOADING)
        self._waiter.resolve(None)

    def interrupt(self) -> None:
        if self._waiter:
            self._waiter.fail(Stopping())

    async def _suspend(self, waiter: Waiter[T], *, hold: bool) -> T:
        engine = self._tickets.engine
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
        if (self.from_scheduler and engine.closing) or (
            self.can_go_back and engine.paused
        ):
            raise Requeue
        return result

    def _move(self, state: State) -> None:
        if state is self.state:
            return
        assert state in NEXT[self.state], (
            f"{self.state.name} cannot become {state.name}"
        )
        if state in (ADMITTED, QUEUED, DOWNLOADING):
            assert self.admission, f"{state.name} without an allowing verdict"
        self._tickets.count(self, -1)
        before, self.state = self.state, state
        if state is HELD and not self.was_held:
            self.was_held = True
            self._tickets.watcher.note_hold()
        self._tickets.count(self, +1)
        self._tickets.fill_vacancy(before)


class Tickets:
    """Owns the open tickets of one downloader, and the counts that follow from their states."""

    def __init__(
        self, engine: Engine, limits: Limits, watcher: Watcher, time: TimeSource
    ) -> None:
        self.engine = engine
        self.watcher = watcher
        self.time = time
        self.limits = limits
        self._open: dict[Request, Ticket] = {}
        self._in_line: dict[State, OrderedDict[Ticket, None]] = {
            OVERFLOW: OrderedDict(),
            QUEUED: OrderedDict(),
        }
        self._held_by_host: Counter[str] = Counter()
        self.held = self._released = self._downloading = self._slow_fetches = 0

    def open(self, request: Request, *, from_scheduler: bool) -> Ticket:
        if request in self._open:  # the same object, scheduled twice
            request = request.copy()
        ticket = self._open[request] = Ticket(
            self, request, from_scheduler=from_scheduler
        )
        return ticket

    def get(self, request: Request) -> Ticket | None:
        return self._open.get(request)

    def waiting(self) -> Iterator[Ticket]:
        return (ticket for ticket in self._open.values() if ticket.is_waiting)

    @property
    def roomy(self) -> bool:
        return 2 * self.held < self.limits.held

    @property
    def jammed(self) -> bool:
        """Requests that could not be held fill the downloader."""
        return 0 < self.engine.concurrency <= len(self._in_line[OVERFLOW])

    def uncounted(self) -> int:
        """How many of the downloader's requests do not count against CONCURRENT_REQUESTS."""
        return self.held + min(self._slow_fetches, self.limits.slow_fetches)

    @property
    def any_with_middlewares(self) -> bool:
        return any(
            ticket.from_scheduler and ticket.state in (JUDGING, ADMITTED)
            for ticket in self._open.values()
        )

    def interrupt(self, *, everyone: bool = False) -> None:
        for ticket in self._open.values():
            if everyone or ticket.from_scheduler:
                ticket.interrupt()

    @contextmanager
    def fetching_robots_txt(self) -> Iterator[None]:
        """Our own fetches need no ticket. But like held requests, slow ones must not keep other sites waiting."""
        slow = False

        def stop_counting() -> None:
            nonlocal slow
            slow = True
            self._slow_fetches += 1
            self.engine.wake()

        timer = self.time.call_later(SLOW_FETCH, stop_counting)
        try:
            yield
        finally:
            timer.cancel()
            self._slow_fetches -= slow

    # The rest is for Ticket.

    @property
    def crowded(self) -> bool:
        return 0 < self.engine.concurrency <= self._released

    @property
    def must_queue(self) -> bool:
        """Without released requests the limit is Scrapy's affair, and Scrapy lets ``engine.download`` exceed it."""
        return self._released > 0 and self._full

    @property
    def _full(self) -> bool:
        return 0 < self.engine.concurrency <= self._downloading

    def has_room(self, host: str) -> bool:
        return (
            self.held < self.limits.held
            and self._held_by_host[host] < self.limits.held_per_host
        )

    def count(self, ticket: Ticket, step: int) -> None:
        """Take the ticket's state out of the counts (-1), or put it in (+1)."""
        state = ticket.state
        if state is CLOSED:
            del self._open[ticket.request]
        elif state is HELD:
            assert step < 0 or self.has_room(ticket.host)
            self.held += step
            self._held_by_host[ticket.host] += step
            if not self._held_by_host[ticket.host]:
                del self._held_by_host[ticket.host]
            if step > 0:
                self.engine.wake()
        else:
            self._released += step * ticket.was_held
            self._downloading += step * (state is DOWNLOADING)
            if state in self._in_line and step > 0:
                self._in_line[state][ticket] = None
            elif state in self._in_line:
                del self._in_line[state][ticket]

    def fill_vacancy(self, left: State) -> None:
        queued = self._in_line[QUEUED]
        if left is DOWNLOADING:
            while queued and not self._full:
                next(iter(queued)).start_download()
        elif left is HELD:
            for ticket in self._in_line[OVERFLOW]:
                ticket.hold()
                if ticket.state is HELD:
                    break
        assert self._downloading or not queued or left is QUEUED, (
            "nothing will start the queued requests"
        )
