"""What a job keeps in JOBDIR beside Scrapy's queue: what it knows of the hosts, and the sums for the report."""

import atexit
import pickle
from base64 import b64decode
from logging import ERROR, INFO
from pathlib import Path
from time import monotonic
from time import time as unix_time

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
    """Owns our file in JOBDIR: reads it at start-up, and replaces it when the spider closes.

    The file can also hold requests, which release 0.1.0 saved there. They go to the scheduler, and stay in the file
    until the scheduler has saved them, so a run that is killed loses none.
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
        self._pauses: dict[str, float] = {}  # by host, in Unix time
        self._resumed = self._insured = False
        self._requests = self._load()
        context.crawler.signals.connect(self._resume, signals.spider_opened)

    def _load(self) -> list[Request]:
        state = jobfile.read(self._jobdir)
        if not state:
            return []
        try:
            self._context.recorder.summary.restore(state["summary"])
            self._context.answered.names.update(state.get("answered", ()))
            self._context.answered.has_gaps = "answered" not in state
            self._pauses = _times(state.get("pauses", {}))
            self._context.answered.not_before = _times(state.get("robots_pauses", {}))
            saved = (pickle.loads(b64decode(text)) for text in state["requests"])
            requests = [
                request_from_dict(fields, spider=self._context.crawler.spider)
                for fields in saved
            ]
            self._pacer.restore(state["clocks"])  # last, since other spiders share them
            return requests
        except Exception as error:  # unpickling runs the code of whatever is in meta
            raise jobfile.unusable(
                self._jobdir, f"does not fit this spider ({error})"
            ) from error

    def _resume(self) -> None:
        crawler = self._context.crawler
        if self._requests:
            self._context.log.say(
                INFO, "Resuming %s", counted(len(self._requests), "held request")
            )
        for request in self._requests:
            crawler.engine.crawl(request)
        self._requests = []
        for host, until in self._pauses.items():
            if until > unix_time() and self._context.config.backs_off:
                self._back_off.resume(
                    host, min(until - unix_time(), LONGEST_RETRY_AFTER)
                )
        self._resumed = True

    def note_closing(self) -> None:
        """A stop can wait long for media. A second Ctrl-C then ends the process without closing the scheduler."""
        if not (self._insured or self._context.queue_is_shared):
            self._insured = True
            atexit.register(self._save_everything)

    def _save_everything(self) -> None:
        self._context.scrapy.scheduler.close("shutdown")
        self.save()

    def save(self) -> None:
        atexit.unregister(self._save_everything)
        if not self._resumed:  # a crawl that fails to open must leave the file as it is
            return
        state = {
            "requests": [],
            "clocks": self._pacer.to_json(),
            "pauses": _times(
                {
                    host: unix_time() + until - monotonic()
                    for host, until in self._deferrals.pauses()
                }
            ),
            "robots_pauses": _times(self._context.answered.not_before),
            "answered": sorted(self._context.answered.names),
            "summary": self._context.recorder.summary.to_json(),
        }
        try:
            jobfile.write(self._jobdir, state)
        except OSError as error:
            message = "Could not replace %s: %s. The queue is saved, but any requests in that file would resume again."
            self._context.log.say(ERROR, message, self._jobdir / JOB_FILE, error)


def _times(times: dict[str, float]) -> dict[str, float]:
    """Those that are still to come."""
    return {name: until for name, until in times.items() if until > unix_time()}
