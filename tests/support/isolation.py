"""Keeps a test that hangs or fails from failing the tests after it.

The tests of one process share a reactor. pytest-timeout ends a test by raising an
exception from a signal handler. If the test is waiting, that exception lands in the
reactor's loop and stops the reactor for good. So ``crawls`` handles the signal itself.
"""

import asyncio
import signal
import traceback
from contextlib import contextmanager
from functools import wraps

import pytest
import pytest_twisted
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.task import deferLater

# Seconds for the reactor to notice a timeout, before we take it to be stuck.
STUCK_AFTER = 3
# Seconds for a crawl that a test has left behind to stop.
STOP_TIMEOUT = 10

# ``Crawl`` adds each crawler of the current test, with the Deferred of its end.
started_crawls = []


def crawls(test):
    """Run a coroutine as a test, in the shared reactor."""

    @wraps(test)
    async def run(*args, **kwargs):
        coroutine = test(*args, **kwargs)
        outcome = Deferred()

        def finish(result):
            if not outcome.called:
                outcome.callback(result)

        def give_up():
            if not outcome.called:
                place = _where_it_waits(coroutine)
                try:
                    coroutine.close()
                finally:
                    outcome.errback(TimeoutError(f"Timeout while waiting at\n{place}"))

        with _on_timeout(give_up):
            Deferred.fromCoroutine(coroutine).addBoth(finish)
            await outcome

    return pytest_twisted.ensureDeferred(run)


@contextmanager
def _on_timeout(give_up):
    """Have the reactor call ``give_up`` when pytest-timeout's alarm rings."""
    from twisted.internet import reactor

    if not hasattr(signal, "SIGALRM"):
        yield
        return
    has_rung = False

    def ring(number, frame):
        nonlocal has_rung
        if has_rung:
            # The reactor is stuck in a callback, and survives an exception from there.
            pytest.fail("Timeout in code that does not return to the reactor")
        has_rung = True
        reactor.callFromThread(give_up)
        signal.setitimer(signal.ITIMER_REAL, STUCK_AFTER, STUCK_AFTER)

    previous = signal.signal(signal.SIGALRM, ring)
    try:
        yield
    finally:
        if has_rung:
            signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _where_it_waits(coroutine):
    frames = []
    while getattr(coroutine, "cr_frame", None):
        frames.append((coroutine.cr_frame, coroutine.cr_frame.f_lineno))
        coroutine = coroutine.cr_await
    return "".join(traceback.StackSummary.extract(frames).format())


@contextmanager
def stopping_crawls():
    """Stop the crawls that a test has left running, or else cancel their tasks."""
    loop = asyncio.get_event_loop()
    earlier_tasks = asyncio.all_tasks(loop)
    yield
    running = [(crawler, end) for crawler, end in started_crawls if not end.called]
    started_crawls.clear()
    if running:
        stopping = _stop(running, earlier_tasks)
        pytest_twisted.blockon(Deferred.fromCoroutine(stopping))


async def _stop(running, earlier_tasks):
    from twisted.internet import reactor

    # From here on, this runs inside the reactor's loop.
    await deferLater(reactor, 0)
    for crawler, _ in running:
        stopping = deferred_from_coro(crawler.stop_async())
        # The test has its outcome already, and a broken crawl may well fail to stop.
        stopping.addErrback(lambda failure: None)
    all_ended = DeferredList([end for _, end in running], consumeErrors=True)
    timeout = deferLater(reactor, STOP_TIMEOUT)
    await DeferredList([all_ended, timeout], fireOnOneCallback=True, consumeErrors=True)
    timeout.cancel()
    if not all_ended.called:
        for task in asyncio.all_tasks() - earlier_tasks:
            task.cancel()
        await deferLater(reactor, 0.1)
