"""Requests' states, the pacer and the hosts' clocks, driven step by step.

The time is the test's own, so there are no sockets and no sleeps.
"""

import asyncio
import math
import random
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

import pytest
from scrapy import Request, Spider
from scrapy.crawler import Crawler

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.crawl.waiters import Scope, Waiter
from scrapy_robots_rfc.protocol.origins import origin_of
from scrapy_robots_rfc.reporting.log import Log
from scrapy_robots_rfc.settings import Config
from scrapy_robots_rfc.throttle.active import ActiveRequests
from scrapy_robots_rfc.throttle.clocks import LAPSE, Clocks, HostClock, Turn
from scrapy_robots_rfc.throttle.limits import Limits
from scrapy_robots_rfc.throttle.pacer import Pacer
from scrapy_robots_rfc.throttle.permit import Permit
from scrapy_robots_rfc.throttle.phases import NEXT, Phase
from scrapy_robots_rfc.throttle.request_state import RequestState, Requeue

DELAYS = [0, 0, 0.25, 1, 4]  # these and the clock's steps add up without rounding
ORIGINS = [
    origin_of(f"http://host{n % 4}.test:{8000 + n}") for n in range(5)
]  # the first host has two


@dataclass(eq=False)
class Timer:
    due: float
    function: object
    timers: list

    def cancel(self):
        if self in self.timers:
            self.timers.remove(self)


class SetTime:
    def __init__(self):
        self.time, self.timers = 0.0, []

    def now(self):
        return self.time

    def call_later(self, seconds, function):
        self.timers.append(Timer(self.time + seconds, function, self.timers))
        return self.timers[-1]

    def advance(self, seconds):
        self.time += seconds
        while timer := min(
            (each for each in self.timers if each.due <= self.time),
            key=lambda t: t.due,
            default=None,
        ):
            timer.cancel()
            timer.function()


@cache
def rules_with(delay):
    return RobotsTxt.parse(f"User-agent: *\nCrawl-delay: {delay}").for_agent("Bot")


class Simulation:
    """Requests that take the middleware's steps.

    Chance plays the engine, the sites and the other middlewares.
    """

    def __init__(self, seed, *, steady):
        self.rng = rng = random.Random(seed)
        self.steady = steady  # neither the delays nor the concurrency ever change
        self.concurrency, self.closing, self.woken = (
            rng.choice([1, 2, 4, 0]),
            False,
            False,
        )
        self.limits = Limits(
            rng.choice([0, 3, 12, 12]), rng.choice([2, 12]), rng.choice([0, 2])
        )
        self.clock, self.paused = SetTime(), False
        self.active = ActiveRequests(self, self.limits, self.clock)
        self.pacer = Pacer(
            Config(cache_size=2),
            Log(Crawler(Spider)),
            None,
            self.clock,
            Clocks(self.clock),
        )
        self.delays = {origin.host: rng.choice(DELAYS) for origin in ORIGINS}
        self.tasks = {}  # each coroutine, with the future that it awaits
        self.outside = []  # what only the outside world can end
        self.open, self.ends, self.began = [], Counter(), 0
        self.on_their_way = defaultdict(Counter)  # by host: pages and fetches
        self.last_end = defaultdict(lambda: defaultdict(lambda: -math.inf))

    def wake(self):
        self.woken = True

    def event(self):
        self.outside.append(Waiter())
        return self.outside[-1]

    async def download(self, kind, origin, request=None):
        host = origin.host
        if self.steady and self.delays[host]:
            # Between two fetches of robots.txt, the delay may not be known.
            for other in ("page", "fetch") if kind == "page" else ("page",):
                assert not self.on_their_way[host][other]
                assert self.clock.time >= self.last_end[host][other] + self.delays[host]
        self.on_their_way[host][kind] += 1
        try:
            await self.event()
        finally:
            self.on_their_way[host][kind] -= 1
            self.last_end[host][kind] = self.clock.time

    def learn(self, origin):
        self.pacer.learn(origin, rules_with(self.delays[origin.host]), self.clock.time)

    async def judge(self, page, origin):
        rng = self.rng
        page.begin_judging(origin)
        for _ in range(rng.choice([1, 1, 1, 2])):  # twice if its rules expire meanwhile
            if rng.random() < 0.4:
                await page.wait_for_rules(self.event())
                assert not page.turn.granted
            self.learn(origin)
            if rng.random() < 0.1:
                return False
            is_cached = rng.random() < 0.1
            if self.pacer.join(page.turn, origin) and not is_cached:
                await self.pacer.wait_for_turn(page.turn, origin, page.wait)
        page.allow(Permit("", "", origin))
        return True

    async def request_page(self, origin):
        rng, request = self.rng, Request(origin.name, priority=self.rng.randint(0, 2))
        with closing(self.active.open(request, from_scheduler=True)) as page:
            self.open.append(page)
            try:
                allowed = await self.judge(page, origin)
                if rng.random() < 0.3:
                    await self.event()  # another middleware takes its time
                if (
                    rng.random() < 0.15
                ):  # it changes the URL, or a subclass has swallowed the refusal
                    allowed = await self.judge(page, origin := rng.choice(ORIGINS))
                if not allowed or rng.random() < 0.1:
                    return "refused, or answered by a middleware"
                send = partial(self.download, "page", origin)
                await page.download(self.pacer, send, request)
                if rng.random() < 0.2:
                    await self.event()
                return "downloaded"
            except Requeue:
                return "requeued"
            finally:
                self.open.remove(page)

    async def send(self, turn, origin, download):
        was_sent = False
        try:
            await self.pacer.begin_download(turn, origin, None, Scope().wait)
            was_sent = True
            await download()
        finally:
            self.pacer.end_download(turn, was_sent=was_sent)

    async def fetch(self, origin):
        try:
            with self.active.fetching_robots_txt():
                download = partial(self.download, "fetch", origin)
                await self.send(Turn(math.inf), origin, download)
        finally:
            self.learn(origin)
        return "fetched"

    def run(self, task, error=None):
        try:
            self.tasks[task] = task.throw(error) if error else task.send(None)
        except (StopIteration, asyncio.CancelledError) as end:
            self.tasks.pop(task, None)
            self.ends[getattr(end, "value", "cancelled")] += 1

    def begin(self):
        has_room = len(self.tasks) - self.active.uncounted() < (self.concurrency or 20)
        if has_room or (
            self.rng.random() < 0.05 and len(self.tasks) < 30
        ):  # engine.download needs no room
            self.began += 1
            self.run(
                (self.request_page if self.rng.random() < 0.9 else self.fetch)(
                    self.rng.choice(ORIGINS)
                )
            )

    def resume(self):
        if ready := [task for task, future in self.tasks.items() if future.done()]:
            self.run(self.rng.choice(ready))

    def end_an_event(self):
        if self.outside:
            self.outside.pop(self.rng.randrange(len(self.outside))).resolve(None)

    def pass_time(self):
        self.clock.advance(self.rng.choice([0.0625, 0.125, 0.5]))

    def upset(self):
        if self.tasks and self.rng.random() < 0.5:
            self.run(self.rng.choice(list(self.tasks)), asyncio.CancelledError())
        elif not self.steady:
            self.delays[self.rng.choice(ORIGINS).host] = self.rng.choice(DELAYS)
            self.concurrency = self.rng.choice([1, 2, 4, 0])

    def step(self, actions, weights):
        before = {page: page.phase for page in self.open}
        uncounted, self.woken = self.active.uncounted(), False
        self.rng.choices(actions, weights)[0]()
        assert self.woken or self.active.uncounted() <= uncounted
        self.check(before)

    def check(self, before):
        phases = Counter(page.phase for page in self.open)
        held = Counter(page.host for page in self.open if page.phase is Phase.HELD)
        assert held.total() <= self.limits.held
        assert max(held.values(), default=0) <= self.limits.held_per_host
        assert 0 <= self.active.uncounted() - held.total() <= self.limits.slow_fetches
        assert phases[Phase.DOWNLOADING] or not phases[Phase.QUEUED]
        assert (
            max(
                Counter(page.host for page in self.open if page.turn.granted).values(),
                default=0,
            )
            <= 1
        )
        for page in self.open:
            if page.phase is Phase.OVERFLOW and page._waiter and not page._waiter.done:
                assert (
                    held.total() == self.limits.held
                    or held[page.host] == self.limits.held_per_host
                )
            if (
                page.phase is Phase.DOWNLOADING
                and before.get(page) is not Phase.DOWNLOADING
                and page.was_held
            ):
                assert phases[Phase.DOWNLOADING] <= (self.concurrency or math.inf)

    def crawl(self, steps):
        for _ in range(steps):
            self.step(
                [
                    self.begin,
                    self.resume,
                    self.end_an_event,
                    self.pass_time,
                    self.upset,
                ],
                [6, 10, 5, 3, 0.3],
            )

    def finish(self, *actions):
        for _ in range(5000):
            if self.tasks:
                self.step(actions, None)
        assert not self.tasks, "some requests are stranded"
        assert (self.ends.total(), self.active.uncounted(), self.active.is_crowded) == (
            self.began,
            0,
            False,
        )


@pytest.mark.parametrize("steady", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_the_invariants_hold_at_every_step_and_every_request_ends(seed, steady):
    simulation = Simulation(seed, steady=steady)
    simulation.crawl(3000)
    simulation.finish(simulation.resume, simulation.end_an_event, simulation.pass_time)
    simulation.clock.advance(10)
    assert simulation.ends["downloaded"] > 10
    assert simulation.clock.timers == []
    assert all(clock.forgettable for clock in simulation.pacer._clocks.by_host.values())


@pytest.mark.parametrize("seed", range(20))
def test_closing_ends_every_waiting_page_with_no_time_passing_and_lets_none_of_them_out(
    seed,
):
    simulation = Simulation(seed, steady=True)
    simulation.fetch = simulation.request_page  # the cache ends our own fetches
    simulation.crawl(500)
    waiting = sum(page._waiter is not None for page in simulation.open)
    requeued, simulation.closing = simulation.ends["requeued"], True
    simulation.active.interrupt()
    simulation.finish(simulation.resume, simulation.end_an_event)
    assert simulation.ends["requeued"] >= requeued + waiting


@pytest.mark.slow
def test_the_simulation_makes_every_change_of_state_that_is_allowed(monkeypatch):
    seen, move = set(), RequestState._move

    def note_and_move(page, phase):
        seen.add((page.phase, phase))
        move(page, phase)

    monkeypatch.setattr(RequestState, "_move", note_and_move)
    allowed = {(old, new) for old, phases in NEXT.items() for new in phases}
    for seed in range(40):
        simulation = Simulation(seed, steady=False)
        simulation.crawl(3000)
        simulation.finish(
            simulation.resume, simulation.end_an_event, simulation.pass_time
        )
        if allowed <= seen:
            break
    assert allowed - seen == set()


def test_a_request_cannot_be_downloaded_without_a_permit():
    simulation = Simulation(0, steady=True)
    with closing(
        simulation.active.open(Request("http://a.test"), from_scheduler=True)
    ) as page:
        page.allow(Permit("", "", None))
        page.begin_judging(None)
        with pytest.raises(AssertionError, match="without a permit"):
            page.download(simulation.pacer, None, page.request).send(None)


def test_one_request_object_that_is_scheduled_twice_gets_two_states():
    active, request = Simulation(0, steady=True).active, Request("http://a.test")
    with closing(active.open(request, from_scheduler=True)) as first:
        with closing(active.open(request, from_scheduler=True)) as second:
            assert (active.get(request), active.get(second.request)) == (
                first,
                second,
            )
        assert (active.get(request), active.get(second.request)) == (first, None)


@pytest.fixture
def time():
    return SetTime()


@pytest.fixture
def host(time):
    clock = HostClock(time)
    clock.set_delay("a", 2, fetched=0)
    clock.contacted(0)
    return clock


def ask(host, priority=0, *, firm=False):
    turn = Turn(priority)
    turn.join(host)
    host.ask(turn, firm=firm)
    return turn


def test_the_turn_goes_to_one_about_to_be_sent_and_then_by_priority_and_arrival(
    host, time
):
    low, first, second, about_to_be_sent = (
        ask(host, -1),
        ask(host),
        ask(host),
        ask(host, -5, firm=True),
    )
    time.advance(1)
    late_but_urgent = ask(host, 9)
    time.advance(1)
    for turn in (about_to_be_sent, late_but_urgent, first, second, low):
        assert turn.granted
        turn.release()


@pytest.mark.parametrize("firm", [False, True])
def test_only_a_turn_that_is_not_firm_lapses(host, time, firm):
    first, second = ask(host, firm=firm), ask(host)
    time.advance(2)
    time.advance(2)  # a middleware that fetches by itself may take as long as the delay
    assert first.granted
    time.advance(LAPSE)
    assert (first.granted, second.granted) == (firm, not firm)


def test_a_download_that_a_middleware_may_be_awaiting_goes_first(host, time):
    holder, queued, direct = ask(host, 5), ask(host), Turn(0, from_component=True)
    time.advance(2)
    direct.join(host)
    host.ask(direct, firm=False)
    holder.release()
    assert (direct.granted, queued.granted) == (True, False)


def test_a_delay_that_grows_while_the_middlewares_run_is_kept_to(host, time):
    turn = ask(host)
    time.advance(2)
    host.set_delay("b", 5, fetched=2)
    firm = host.ask(turn, firm=True)
    time.advance(2.5)
    assert not firm.done
    time.advance(0.5)
    assert firm.done


def test_only_newer_rules_shorten_a_delay(host):
    delays = []
    for delay, fetched in [(3, 0), (1, 0), (0, -1), (1, 5), (0, 6)]:
        host.set_delay("a", delay, fetched)
        delays.append(host.delay)
    assert delays == [3, 3, 3, 1, 0]


def test_a_request_let_go_without_a_turn_waits_for_a_delay_that_has_come_since():
    simulation = Simulation(0, steady=False)
    origin = ORIGINS[1]
    sent_at = []

    async def download():
        sent_at.append(simulation.clock.time)

    def learn(delay, fetched):
        simulation.pacer.learn(origin, rules_with(delay), fetched)

    learn(4, fetched=1)
    simulation.pacer.contacted(origin, age=0)
    simulation.run(simulation.send(Turn(0), origin, download))
    learn(0, fetched=2)
    learn(2, fetched=3)
    simulation.resume()
    assert sent_at == []
    simulation.clock.advance(2)
    simulation.resume()
    assert sent_at == [2]
