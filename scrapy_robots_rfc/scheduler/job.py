"""What a job keeps in JOBDIR beside Scrapy's queue.

That is what the crawl knows of its hosts, and the sums for the report. ``jobfile.py``
reads and writes the file, and docs/dev/formats.md describes it.
"""

import atexit
import pickle
from base64 import b64decode
from logging import ERROR, INFO
from pathlib import Path
from time import monotonic
from time import time as unix_time
from typing import Any

from scrapy import Request, signals
from scrapy.utils.request import request_from_dict

from ..crawl.context import JOB_FILE, CrawlContext
from ..crawl.trouble import LONGEST_RETRY_AFTER
from ..reporting.text import counted
from ..throttle.backoff import BackOff
from ..throttle.deferrals import Deferrals
from ..throttle.pacer import Pacer
from . import jobfile


class Job:
    """Owns our file in JOBDIR. It is read at start-up, and replaced at the close.

    A file of release 0.1.0 can also hold requests. They go to the scheduler, and stay
    in the file until the scheduler has saved them, so a run that is killed loses none.
    """

    def __init__(
        self,
        jobdir: Path,
        context: CrawlContext,
        pacer: Pacer,
        deferrals: Deferrals,
        back_off: BackOff,
    ) -> None:
        self._jobdir = jobdir
        self._context = context
        self._pacer = pacer
        self._deferrals = deferrals
        self._back_off = back_off
        # These two are read from the file, and wait here until the spider opens. A
        # pause is a host's name and the Unix time of its end.
        self._pauses: dict[str, float] = {}
        self._requests: list[Request] = []
        self._has_resumed = False
        self._saves_at_exit = False
        self._load()
        context.crawler.signals.connect(self._resume, signals.spider_opened)

    # The start of a run.

    def _load(self) -> None:
        state = jobfile.read(self._jobdir)
        if not state:
            return
        try:
            self._restore(state)
        except Exception as error:
            # Unpickling a request can raise anything, by the objects in its meta.
            problem = f"does not fit this spider ({error})"
            raise jobfile.unusable(self._jobdir, problem) from error

    def _restore(self, state: dict[str, Any]) -> None:
        """A file of an earlier release lacks some of the keys."""
        self._context.recorder.summary.restore(state["summary"])
        answered = self._context.answered
        answered.names.update(state.get("answered", ()))
        answered.has_gaps = "answered" not in state
        answered.not_before = _still_to_come(state.get("robots_pauses", {}))
        self._pauses = _still_to_come(state.get("pauses", {}))
        self._requests = [self._decode(text) for text in state["requests"]]
        # Other spiders share the clocks, so those are set once all else has worked.
        self._pacer.restore(state["clocks"])

    def _decode(self, text: str) -> Request:
        fields = pickle.loads(b64decode(text))
        return request_from_dict(fields, spider=self._context.crawler.spider)

    def _resume(self) -> None:
        context = self._context
        if self._requests:
            requests = counted(len(self._requests), "held request")
            context.log.say(INFO, "Resuming %s", requests)
        for request in self._requests:
            context.crawler.engine.crawl(request)
        self._requests = []
        for host, until in self._pauses.items():
            seconds = until - unix_time()
            if seconds > 0 and context.config.backs_off:
                self._back_off.resume(host, min(seconds, LONGEST_RETRY_AFTER))
        self._has_resumed = True

    # The end of a run.

    def note_closing(self) -> None:
        """See to it that the job is saved even if the stop is cut short.

        A stop can wait long for media downloads. A second Ctrl-C then ends the process,
        and Scrapy does not close its scheduler.
        """
        if self._saves_at_exit or self._context.queue_is_shared:
            return
        self._saves_at_exit = True
        atexit.register(self._save_everything)

    def save(self) -> None:
        atexit.unregister(self._save_everything)
        # A crawl that has failed to open must leave the file as it is.
        if not self._has_resumed:
            return
        state = self._state()
        try:
            jobfile.write(self._jobdir, state)
        except OSError as error:
            message = (
                "Could not replace %s: %s. The queue is saved, but any requests in "
                "that file would resume again."
            )
            self._context.log.say(ERROR, message, self._jobdir / JOB_FILE, error)

    def _save_everything(self) -> None:
        self._context.scrapy.scheduler.close("shutdown")
        self.save()

    def _state(self) -> dict[str, Any]:
        answered = self._context.answered
        pauses = {}
        for host, until in self._deferrals.pauses():
            pauses[host] = unix_time() + until - monotonic()
        return {
            # The format requires this key, though the scheduler has all the requests.
            "requests": [],
            "clocks": self._pacer.to_json(),
            "pauses": _still_to_come(pauses),
            "robots_pauses": _still_to_come(answered.not_before),
            "answered": sorted(answered.names),
            "summary": self._context.recorder.summary.to_json(),
        }


def _still_to_come(times: dict[str, float]) -> dict[str, float]:
    """Leave out the Unix times that have passed."""
    return {name: until for name, until in times.items() if until > unix_time()}
