"""What the rest of a crawl may ask of our queues, whichever of them are in use."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol
from weakref import WeakSet

from scrapy import Request

from ..crawl.context import CrawlContext
from ..crawl.marks import original_url
from ..protocol.origins import Origin
from ..throttle.request_state import RequestState
from .samples import Sample


class Queue(Protocol):
    """One of our queues. These names are private, since the two classes are public."""

    # The queue outlasts this run.
    _durable: bool
    # Other workers take from it too.
    _shared: bool

    def _reconsider(self, host: str) -> bool:
        """Stop skipping the host until asked again. Return whether it was skipped."""

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        """Count all requests, by their origin where that is known."""

    def _unsorted(self) -> int:
        """Count the requests without a known origin that may yet be any site's."""

    def _sample(self, origin: Origin | None) -> Sample:
        """Sample the origin's requests, or with None those of ``_unsorted``."""

    def _take_all(self, origin: Origin) -> list[Request]:
        """Remove the origin's requests, for a crawl that is closing."""


class Backlog(NamedTuple):
    """The requests that one queue has for one origin."""

    origin: Origin | None
    size: int
    durable: bool


class SchedulerQueues:
    """Owns the list of our queues in this crawl's scheduler.

    With JOBDIR there are two, one on disk and one in memory. Under a project's own
    queue there are none.
    """

    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._queues: list[Queue] = []
        # The scheduler had these requests only in memory, beside a durable queue.
        self._unsaved: WeakSet[Request] = WeakSet()
        self.is_shared = False

    def attach(self, queue: Queue) -> None:
        self._queues.append(queue)
        self.is_shared = queue._shared

    @property
    def are_ours(self) -> bool:
        return bool(self._queues)

    def origin_of(self, request: Request) -> Origin | None:
        """Return the origin that the request would wait for."""
        try:
            original = original_url(request)
            if original:
                origin = self._context.governing_url(original)
                if origin:
                    return origin
            return self._context.governing(request)
        except ValueError:
            # The URL is malformed, and the middleware will report that.
            return None

    def would_keep(self, page: RequestState) -> bool:
        """Whether the request could go back, and stay there while its site waits."""
        if not (self._queues and page.can_go_back):
            return False
        return self.origin_of(page.request) == page.origin

    def note_unsaved(self, request: Request) -> None:
        self._unsaved.add(request)

    def is_lasting(self, request: Request) -> bool:
        """Whether the next run would find the request, if it went back."""
        return self._context.queue_is_durable and request not in self._unsaved

    def reconsider(self, host: str) -> None:
        """The host's requests may no longer have to wait."""
        for queue in self._queues:
            if queue._reconsider(host):
                self._context.scrapy.wake()

    def backlogs(self) -> Iterator[Backlog]:
        for queue in self._queues:
            for origin, size in queue._backlogs():
                yield Backlog(origin, size, queue._durable)

    @property
    def unsorted(self) -> int:
        return sum(queue._unsorted() for queue in self._queues)

    def samples(self, origin: Origin | None) -> list[Sample]:
        return [queue._sample(origin) for queue in self._queues]

    def take_unsaved(self, origin: Origin) -> list[Request]:
        """Remove those of the origin's requests that would be lost at the close."""
        in_memory = [queue for queue in self._queues if not queue._durable]
        requests = []
        for queue in in_memory:
            requests += queue._take_all(origin)
        return requests
