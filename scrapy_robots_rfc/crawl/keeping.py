"""Gives requests back to the scheduler, and keeps them in JOBDIR when the crawl stops."""

import pickle
from base64 import b64decode, b64encode
from logging import ERROR, INFO, WARNING
from weakref import WeakSet

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.signals import request_scheduled
from scrapy.utils.request import request_from_dict

from ..reporting.text import counted, loggable
from . import jobfile
from .ledger import Ledger
from .pacing import Pacer

# A request carries this through the scheduler's queues, so it is part of what users store.
REFILTER = "_robots_rfc_refilter"

_PICKLE_PROTOCOL = 4


class Keeper:
    def __init__(self, ledger: Ledger, pacer: Pacer) -> None:
        self._ledger = ledger
        self._crawler = ledger.crawler
        self._pacer = pacer
        self._leaving: WeakSet[Request] = WeakSet()
        self._watching = False
        self._kept: list[str] = []
        self._resumed = False
        self._restored = self._load()

    def hand_back(self, request: Request) -> Request:
        """Prepare a request to be returned from the middleware. The duplicate filter has already seen it."""
        if not request.dont_filter:
            request.meta[REFILTER] = request.dont_filter = True
        if self._ledger.engine.closing:
            self._leaving.add(request)
            if not self._watching:
                self._watching = True
                self._crawler.signals.connect(self._keep, request_scheduled)
        return request

    def welcome(self, request: Request) -> bool:
        """Undo ``hand_back``. True if the request came straight back, as ``engine.download`` callers' do."""
        if request.meta.pop(REFILTER, False):
            request.dont_filter = False
        return self._watching and request in self._leaving

    def lose(self, request: Request, why: str) -> None:
        self._crawler.stats.inc_value("robots_rfc/unsaved")
        url = loggable(request.url)
        self._ledger.log.say(WARNING, "The waiting request for %s could not be saved: %s", url, why)

    def resume(self) -> None:
        if self._restored:
            self._ledger.log.say(INFO, "Resuming %s", counted(len(self._restored), "held request"))
        for request in self._restored:
            self._crawler.engine.crawl(request)
        self._restored = []
        self._resumed = True

    def save(self) -> None:
        """The old file stays until now, so the requests in it survive a run that is killed."""
        if not (self._ledger.jobdir and self._resumed):
            return
        summary = self._ledger.recorder.summary.to_json()
        try:
            jobfile.write(
                self._ledger.jobdir,
                {"requests": self._kept, "clocks": self._pacer.clocks(), "summary": summary},
            )
        except OSError as error:
            self._crawler.stats.inc_value("robots_rfc/unsaved", len(self._kept))
            self._ledger.log.say(ERROR, "Could not save %s: %s", counted(len(self._kept), "held request"), error)

    def _keep(self, request: Request) -> None:
        if request not in self._leaving:
            return
        self._leaving.discard(request)
        if self._ledger.jobdir and not self._ledger.engine.shares_queue:
            try:
                pickled = pickle.dumps(request.to_dict(spider=self._crawler.spider), _PICKLE_PROTOCOL)
            except Exception as error:  # pickling runs the code of whatever is in meta
                self.lose(request, loggable(str(error)))
            else:
                self._kept.append(b64encode(pickled).decode())
            raise IgnoreRequest

    def _load(self) -> list[Request]:
        jobdir = self._ledger.jobdir
        state = jobfile.read(jobdir) if jobdir else None
        if not (jobdir and state):
            return []
        try:
            self._pacer.restore(state["clocks"])
            self._ledger.recorder.summary.restore(state["summary"])
            saved = (pickle.loads(b64decode(text)) for text in state["requests"])
            return [request_from_dict(fields, spider=self._crawler.spider) for fields in saved]
        except Exception as error:
            raise jobfile.unusable(jobdir, f"does not fit this spider ({error})") from error
