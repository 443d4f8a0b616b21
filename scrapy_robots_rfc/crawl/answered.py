"""Which sites have answered in this job. That tells a site in an outage from a dead one."""

from contextlib import suppress
from time import time as unix_time
from typing import Protocol

from scrapy import Request

from ..protocol.origins import Origin, origin_of
from .outcomes import header_of
from .trouble import LONGEST_RETRY_AFTER


class SharedNames(Protocol):
    """A set that outlasts this run, and that other workers add to."""

    def add(self, name: str) -> None: ...
    def __contains__(self, name: str) -> bool: ...


class AnsweredSites:
    """Owns the names of the origins from which any response has come, whatever its status.

    It also keeps what a Retry-After for robots.txt has said, since that too must outlast a run.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.not_before: dict[str, float] = {}  # by name, in Unix time
        self.has_gaps = False  # The job comes from a release that kept no list, so any site may have answered.
        self.shared: SharedNames | None = None

    def add(self, origin: Origin) -> None:
        if origin.name not in self.names:
            self.names.add(origin.name)
            if self.shared is not None:
                self.shared.add(origin.name)

    def note_retry_after(self, origin: Origin, seconds: float) -> None:
        if 0 < seconds <= LONGEST_RETRY_AFTER:
            self.not_before[origin.name] = unix_time() + seconds

    def include(self, origin: Origin, request: Request) -> bool:
        """``request`` is one for that origin. If one of the site's own pages led to it, the site has answered."""
        if (
            self.has_gaps
            or origin.name in self.names
            or (self.shared is not None and origin.name in self.shared)
        ):
            return True
        with suppress(ValueError):
            is_link = bool(request.meta.get("depth"))
            return (
                is_link and origin_of(header_of(request.headers, b"Referer")) == origin
            )
        return False
