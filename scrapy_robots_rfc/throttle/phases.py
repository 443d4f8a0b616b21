"""The phases of a request in the downloader, and which may follow which."""

from enum import IntEnum, auto


# A plain Enum would be hashed in Python, which is slow, at every change of phase.
class Phase(IntEnum):
    """Where a request is on its way. docs/architecture.md has a drawing."""

    # It has no allowing verdict yet.
    JUDGING = auto()
    # It waits, and does not count against CONCURRENT_REQUESTS.
    HELD = auto()
    # It waits and does count, since as many are held as may be.
    OVERFLOW = auto()
    # It has a Permit, and is with the other middlewares, before or after its download.
    ALLOWED = auto()
    # It would be downloaded, but CONCURRENT_REQUESTS others are being downloaded.
    QUEUED = auto()
    # Scrapy's download slot has it.
    DOWNLOADING = auto()
    # It has left the downloader: with a response, with an error, or for the scheduler.
    CLOSED = auto()


JUDGING = Phase.JUDGING
HELD = Phase.HELD
OVERFLOW = Phase.OVERFLOW
ALLOWED = Phase.ALLOWED
QUEUED = Phase.QUEUED
DOWNLOADING = Phase.DOWNLOADING
CLOSED = Phase.CLOSED

NEXT = {
    JUDGING: (ALLOWED, HELD, OVERFLOW, CLOSED),
    OVERFLOW: (HELD, JUDGING, ALLOWED, CLOSED),
    HELD: (ALLOWED, JUDGING, CLOSED),
    ALLOWED: (DOWNLOADING, CLOSED, JUDGING, HELD, OVERFLOW, QUEUED),
    QUEUED: (DOWNLOADING, ALLOWED),
    DOWNLOADING: (ALLOWED,),
    CLOSED: (),
}
NEED_PERMIT = frozenset({ALLOWED, QUEUED, DOWNLOADING})
