"""The phases of a request in the downloader, and which may follow which."""

from enum import IntEnum, auto


# A plain Enum would be hashed in Python, which is slow, at every change of phase.
class Phase(IntEnum):
    """Where a request is on its way."""

    # It is getting its permit and its host's turn, and has not had to wait for either.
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
    # It gets its permit, must wait, or is refused.
    JUDGING: (ALLOWED, HELD, OVERFLOW, CLOSED),
    # Its waits are over, it is checked anew, or it is refused or goes back.
    HELD: (ALLOWED, JUDGING, CLOSED),
    # The same, or there is room to hold it now.
    OVERFLOW: (HELD, JUDGING, ALLOWED, CLOSED),
    # It is sent, is done, has been changed by a middleware, or waits to be sent.
    ALLOWED: (DOWNLOADING, CLOSED, JUDGING, HELD, OVERFLOW, QUEUED),
    # Another download ends, or the crawl closes.
    QUEUED: (DOWNLOADING, ALLOWED),
    # Its response or its error goes to the middlewares.
    DOWNLOADING: (ALLOWED,),
    CLOSED: (),
}
NEED_PERMIT = frozenset({ALLOWED, QUEUED, DOWNLOADING})
