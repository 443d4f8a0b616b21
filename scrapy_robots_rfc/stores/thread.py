"""A thread for work that would stall the reactor."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple


class Periodic(NamedTuple):
    """A function that the thread calls between jobs, about every ``seconds``."""

    function: Callable[[], None]
    seconds: float


class _Job(NamedTuple):
    function: Callable[[], Any]
    future: Future[Any]


class BackgroundThread:
    """Runs jobs one at a time, in the order in which they were submitted.

    This is no ThreadPoolExecutor, because Python waits for an executor's threads when
    it exits. A store that hangs would then keep the process alive.
    """

    def __init__(self, periodic: Periodic | None = None) -> None:
        self._periodic = periodic
        # None in the queue tells the thread to end.
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self.jobs_done = 0
        Thread(target=self._work, name="robots-rfc-store", daemon=True).start()

    def submit(self, function: Callable[[], Any], future: Future[Any]) -> None:
        """``future`` gets the outcome. If it is cancelled in time, nothing is run."""
        self._jobs.put(_Job(function, future))

    def stop(self) -> None:
        """Have the thread end after the jobs that it already has."""
        self._jobs.put(None)

    def _work(self) -> None:
        periodic = self._periodic
        if periodic is None:
            while self._run_next(timeout=None):
                pass
            return
        due = monotonic() + periodic.seconds
        while self._run_next(timeout=periodic.seconds):
            if monotonic() >= due:
                periodic.function()
                due = monotonic() + periodic.seconds

    def _run_next(self, timeout: float | None) -> bool:
        """Run a job, if one comes in time. Return whether the thread should go on."""
        try:
            job = self._jobs.get(timeout=timeout)
        except Empty:
            return True
        if job is None:
            return False
        if job.future.set_running_or_notify_cancel():
            try:
                job.future.set_result(job.function())
            except Exception as error:
                job.future.set_exception(error)
            self.jobs_done += 1
        return True
