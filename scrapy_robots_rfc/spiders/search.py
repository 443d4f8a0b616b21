"""Knows whether a site's sitemaps have given a URL, and what is left to try if not.

Sites may share a sitemap, and each is requested once. So the outcome of a sitemap is
kept by its URL, and counts for every site that leads to it, sooner or later.

Nothing here is saved. In a resumed job, or beside other workers, a search may wait for
a sitemap that was read elsewhere. It then stays open, and so gives no false warning.
Only if one of its sitemaps has failed here is the missing outcome worth a download.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from w3lib.url import canonicalize_url

from .trail import Trail


class Problem(NamedTuple):
    url: str
    # This ends a sentence about the URL.
    what: str
    # Whether a later try might do better.
    may_pass: bool = False
    # It tells of a step of the search, and is no fault of a sitemap.
    is_remark: bool = False


class Outcome(NamedTuple):
    """What one sitemap has given. ``children`` are the sitemaps of an index."""

    has_urls: bool = False
    children: tuple[Trail, ...] = ()
    problem: Problem | None = None


@dataclass(eq=False, slots=True)
class Search:
    """The search for the sitemaps of the site of one start URL."""

    site: str
    # These two change if the site has moved. An empty URL is not to be tried.
    origin: str
    start_url: str
    paths_left: list[str] = field(default_factory=list)
    # The URLs that were tried though no Sitemap line names them.
    guesses: list[str] = field(default_factory=list)
    redirects: int = 0
    problems: list[Problem] = field(default_factory=list)
    has_urls: bool = False
    is_over: bool = False
    # Both go by ``_key``.
    reached: set[str] = field(default_factory=set)
    awaited: dict[str, Trail] = field(default_factory=dict)

    @property
    def is_due(self) -> bool:
        """Whether it is time to take the next step, or to end the search."""
        return not self.is_over and (self.has_urls or not self.awaited)

    def trail(self, url: str) -> Trail:
        return Trail(self.site, url, root=url)

    def remark(self, url: str, what: str) -> None:
        self.problems.append(Problem(url, what, is_remark=True))


class Searches:
    """Owns the searches, and which sitemaps were requested and what came of them."""

    def __init__(self) -> None:
        self._by_site: dict[str, Search] = {}
        self._requested: set[str] = set()
        self._requested_again: set[str] = set()
        self._put_aside: set[str] = set()
        # The sitemaps in ``sitemap_urls``, by their site.
        self._named: defaultdict[str, list[Trail]] = defaultdict(list)
        self._outcomes: dict[str, Outcome] = {}
        self._waiting: defaultdict[str, list[Search]] = defaultdict(list)
        self._sites_with_problems: set[str] = set()

    def __contains__(self, site: str) -> bool:
        return site in self._by_site

    def of(self, site: str) -> Search:
        if site not in self._by_site:
            self._by_site[site] = Search(site, site, f"{site}/")
        return self._by_site[site]

    def unfinished(self) -> list[Search]:
        return [search for search in self._by_site.values() if not search.is_over]

    def claim(self, url: str) -> bool:
        """Return True if the caller is the first to ask for the sitemap."""
        key = _key(url)
        is_new = key not in self._requested
        self._requested.add(key)
        return is_new

    def put_aside(self, url: str) -> None:
        """The sitemap has passed the duplicate filter, but was not read."""
        self._requested.discard(_key(url))
        self._put_aside.add(_key(url))

    def was_put_aside(self, url: str) -> bool:
        return bool(self._put_aside) and _key(url) in self._put_aside

    def outcome_of(self, url: str) -> Outcome | None:
        return self._outcomes.get(_key(url))

    def wait_for(self, search: Search, sitemaps: Iterable[Trail]) -> None:
        self._advance(search, Outcome(children=tuple(sitemaps)))

    def guess(self, search: Search, sitemap: Trail) -> None:
        if _key(sitemap.url) not in search.reached:
            search.guesses.append(sitemap.url)
        self.wait_for(search, [sitemap])

    def note_named(self, sitemap: Trail) -> None:
        self._named[sitemap.site].append(sitemap)

    def wait_for_named(self, search: Search) -> bool:
        """Let the sitemaps that the user has named count. Return if there are any."""
        named = self._named.pop(search.site, [])
        self.wait_for(search, named)
        return bool(named)

    def note_problem(self, site: str) -> None:
        self._sites_with_problems.add(site)

    def record(self, trail: Trail, outcome: Outcome, landing: str) -> list[Search]:
        """Return the searches that were waiting. ``landing`` is after any redirects."""
        if outcome.problem:
            self.note_problem(trail.site)
        else:
            self._requested.add(_key(landing))
            self._outcomes[_key(landing)] = outcome
        key = _key(trail.url)
        self._outcomes[key] = outcome
        searches = []
        for search in self._waiting.pop(key, ()):
            if search.awaited.pop(key, None):
                self._advance(search, outcome)
                searches.append(search)
        return searches

    def end(self, search: Search) -> None:
        search.is_over = True
        search.reached.clear()
        search.awaited.clear()

    def to_read_again(self) -> Iterator[Trail]:
        """Yield a sitemap for each search that is stuck, once the crawl is idle."""
        for site in self._sites_with_problems.intersection(self._by_site):
            for key, trail in self._by_site[site].awaited.items():
                if key not in self._requested_again:
                    self._requested_again.add(key)
                    yield trail
                    break

    def _advance(self, search: Search, first: Outcome) -> None:
        outcomes = [first]
        while outcomes and not search.is_over:
            outcome = outcomes.pop()
            search.has_urls |= outcome.has_urls
            if outcome.problem:
                search.problems.append(outcome.problem)
            for child in outcome.children:
                key = _key(child.url)
                if key in search.reached:
                    continue
                search.reached.add(key)
                if key in self._outcomes:
                    outcomes.append(self._outcomes[key])
                else:
                    search.awaited[key] = child
                    self._waiting[key].append(search)


def is_same(url: str, other: str) -> bool:
    return _key(url) == _key(other)


def _key(url: str) -> str:
    """Two URLs have one key if Scrapy's duplicate filter takes them for the same."""
    try:
        return canonicalize_url(url)
    except ValueError:
        return url
