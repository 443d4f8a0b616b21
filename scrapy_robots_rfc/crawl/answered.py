"""Which sites have answered in this job. That tells an outage from a dead site."""

from time import time as unix_time
from typing import Protocol

from scrapy import Request

from ..protocol.origins import Origin, origin_of
from .headers import header_of
from .trouble import LONGEST_RETRY_AFTER


class SharedNames(Protocol):
    """A set that outlasts this run, and that other workers add to."""

    def add(self, name: str) -> None: ...
    def __contains__(self, name: str) -> bool: ...


class AnsweredSites:
    """Owns the names of the origins that have sent a response, whatever its status.

    It also keeps what they said in a Retry-After for robots.txt, since that too must
    outlast a run.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        # By name, the Unix time before which robots.txt must not be asked for.
        self.not_before: dict[str, float] = {}
        # A job that was stored without the names may have heard from any site.
        self.has_gaps = False
        self.shared: SharedNames | None = None

    def add(self, origin: Origin) -> None:
        if origin.name in self.names:
            return
        self.names.add(origin.name)
        if self.shared is not None:
            self.shared.add(origin.name)

    def note_retry_after(self, origin: Origin, seconds: float) -> None:
        if 0 < seconds <= LONGEST_RETRY_AFTER:
            self.not_before[origin.name] = unix_time() + seconds

    def include(self, origin: Origin, request: Request) -> bool:
        """Whether ``origin`` has answered. ``request`` is any request for it."""
        if self.has_gaps or origin.name in self.names:
            return True
        if self.shared is not None and origin.name in self.shared:
            return True
        return _was_linked_from(origin, request)


def _was_linked_from(origin: Origin, request: Request) -> bool:
    """Whether one of the origin's own pages led to the request."""
    if not request.meta.get("depth"):
        return False
    try:
        return origin_of(header_of(request.headers, b"Referer")) == origin
    except ValueError:
        return False
