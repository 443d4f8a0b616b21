"""The states of a request's ticket, and which may follow which. docs/architecture.md draws them."""

from enum import IntEnum, auto


class State(IntEnum):  # a plain Enum is hashed in Python, at every move
    """Where a request is on its way.

    JUDGING      It has no allowing verdict yet.
    WAITING      It waits for rules or for its host's turn, and still counts, since many waits are short.
    HELD         It waits, and does not count.
    OVERFLOW     It would be held, but ROBOTS_RFC_MAX_HELD others are. Unless the gate sends them back, such requests
                 fill the downloader, which leaves the rest of the backlog in the scheduler and so bounds our memory.
    ADMITTED     A verdict allows it, and it is with the other middlewares, before or after its download.
    QUEUED       It would be downloaded, but CONCURRENT_REQUESTS others are being downloaded.
    DOWNLOADING  Scrapy's download slot has it.
    CLOSED       It has left the downloader: with a response, with an error, or back to the scheduler.
    """

    JUDGING = auto()
    WAITING = auto()
    HELD = auto()
    OVERFLOW = auto()
    ADMITTED = auto()
    QUEUED = auto()
    DOWNLOADING = auto()
    CLOSED = auto()


JUDGING, WAITING, HELD, OVERFLOW, ADMITTED, QUEUED, DOWNLOADING, CLOSED = State

NEXT = {
    JUDGING: (WAITING, ADMITTED, CLOSED),
    WAITING: (HELD, OVERFLOW, JUDGING, ADMITTED, CLOSED),
    OVERFLOW: (HELD, JUDGING, ADMITTED, CLOSED),
    HELD: (JUDGING, ADMITTED, CLOSED),
    ADMITTED: (JUDGING, WAITING, QUEUED, DOWNLOADING, CLOSED),
    QUEUED: (DOWNLOADING, ADMITTED),
    DOWNLOADING: (ADMITTED,),
    CLOSED: (),
}
