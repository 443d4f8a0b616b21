"""The state of one request on one way through the downloader middlewares."""

from dataclasses import dataclass, field
from itertools import count

from scrapy import Request

from ..protocol.origins import Origin
from .fetching import Download
from .lanes import Lane
from .sites import Site

_arrivals = count()


@dataclass(slots=True, eq=False)
class Passage:
    request: Request
    download: Download | None  # set for our own requests for robots.txt
    arrival: int = field(default_factory=_arrivals.__next__)
    direct: bool = False  # known to come from engine.download, so no scheduler can take it back

    origin: Origin | None = None  # None if robots.txt has no say
    site: Site | None = None
    judged: tuple[str, str] | None = None  # the URL and the agent
    refused: bool = False
    lane: Lane | None = None

    aside: bool = False  # it takes none of the CONCURRENT_REQUESTS places now
    held: bool = False  # it has been aside
    has_place: bool = False  # on the network

    @property
    def rank(self) -> tuple[float, int]:
        """Lower goes first."""
        return float("-inf") if self.download else -self.request.priority, self.arrival
