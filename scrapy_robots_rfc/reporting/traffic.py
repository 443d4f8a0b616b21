"""Adds up what each site gave, and the time that it took, for the HTML report.

To the report's reader, http://example.com and https://www.example.com are one site. So
these sums are kept by ``site_name``, and not by origin.
"""

from dataclasses import asdict, dataclass
from time import monotonic
from typing import Any

from .site_summary import MAX_SITES

# With these statuses, a site asks the crawler to come back later.
COME_BACK_LATER = (429, 503)
FIRST_ERROR_STATUS = 400
# This stands for the status of a site that was asked for pages, and has answered none.
NO_ANSWER = -1


def site_name(origin: str) -> str:
    """Return the host of an origin, without "www." or a final dot."""
    _, _, authority = origin.partition("://")
    if authority.startswith("["):
        return authority.partition("]")[0] + "]"
    host = authority.partition(":")[0].rstrip(".")
    # A name such as www.com is a site of its own.
    if host.count(".") > 1:
        return host.removeprefix("www.")
    return host


@dataclass(slots=True)
class Sums:
    """One site's sums."""

    # Requests that ended in a page, and those that ended in an error status.
    pages: int = 0
    errors: int = 0
    # Requests that were not refused, however they ended.
    allowed: int = 0
    # The status of the last answer to a request for a page. It is 0 before any request.
    status: int = 0
    # The seconds with a download under way, those of delays between downloads, and
    # those of waiting for the site to come back. No moment counts twice.
    downloading: float = 0
    delayed: float = 0
    down: float = 0
    # The longest delay that was kept to.
    delay: float = 0

    @property
    def seconds(self) -> float:
        return self.downloading + self.delayed + self.down

    def absorb(self, other: "Sums") -> None:
        self.pages += other.pages
        self.errors += other.errors
        self.allowed += other.allowed
        self.status = other.status or self.status
        self.downloading += other.downloading
        self.delayed += other.delayed
        self.down += other.down
        self.delay = max(self.delay, other.delay)


class SiteTraffic:
    """Owns one site's sums, and what its time is being spent on."""

    __slots__ = ("_downloads", "_is_down", "_since", "sums")

    def __init__(self) -> None:
        self.sums = Sums()
        self._downloads = 0
        self._is_down = False
        # The time up to here is accounted for. It is None until this run's first news.
        self._since: float | None = None

    def begin_download(self, delay: float) -> None:
        """``delay`` is the least time that the crawl leaves after the last download."""
        self._account(delay)
        self._downloads += 1
        self._is_down = False
        self.sums.delay = max(self.sums.delay, delay)

    def end_download(self) -> None:
        self._account()
        self._downloads -= 1

    def note_page_request(self) -> None:
        self.sums.status = self.sums.status or NO_ANSWER

    def note_status(self, status: int) -> None:
        self.sums.status = status
        self._is_down = status in COME_BACK_LATER

    def note_outage(self) -> None:
        self._is_down = True

    def stop_waiting(self) -> None:
        """The site has been given up, or the crawl has given up waiting for it."""
        self._account()
        self._is_down = False

    def _account(self, delay: float = 0) -> None:
        """Time in which the site merely had no requests is not the site's."""
        now = monotonic()
        if self._since is not None:
            seconds = now - self._since
            if self._downloads:
                self.sums.downloading += seconds
            elif self._is_down:
                self.sums.down += seconds
            else:
                self.sums.delayed += min(seconds, delay)
        self._since = now


class Traffic:
    """Owns the totals of pages, and the sums of a limited number of sites."""

    def __init__(self) -> None:
        self.pages = 0
        self.errors = 0
        # No site ever leaves this table, so one that is in it has all its news.
        self.sites: dict[str, SiteTraffic] = {}
        self.overflowed = False

    def of(self, origin: str) -> SiteTraffic:
        """Find or add a site. If there is no room for it, its sums are thrown away."""
        return self._named(site_name(origin))

    def _named(self, name: str) -> SiteTraffic:
        site = self.sites.get(name)
        if site is None:
            site = SiteTraffic()
            if len(self.sites) < MAX_SITES:
                self.sites[name] = site
            else:
                self.overflowed = True
        return site

    def note_response(self, origin: str, status: int) -> None:
        """A request has got its last response, after any retries and redirects."""
        sums = self.of(origin).sums
        if status < FIRST_ERROR_STATUS:
            self.pages += 1
            sums.pages += 1
        else:
            self.errors += 1
            sums.errors += 1

    def absorb(self, other: "Traffic") -> None:
        self.restore(other.to_json())

    def to_json(self) -> dict[str, Any]:
        return {
            "pages": self.pages,
            "errors": self.errors,
            "overflowed": self.overflowed,
            "sites": {name: asdict(site.sums) for name, site in self.sites.items()},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Add what ``to_json`` returned."""
        self.pages += saved["pages"]
        self.errors += saved["errors"]
        self.overflowed |= saved["overflowed"]
        for name, fields in saved["sites"].items():
            self._named(name).sums.absorb(Sums(**fields))
