"""The sites of a soak, made from a seed.

What a site allows is known from how it was made, so our matcher is not its own judge.
"""

from dataclasses import dataclass, field

FOLDERS = "abcdef"
# The longest delay outlasts a restart of the crawler.
DELAYS = [0] * 10 + [0.02, 0.05, 0.1, 0.1, 0.3, 2]

# The kinds of origin without lasting trouble, repeated to make some more likely. Most
# say how robots.txt is served: compressed, after a wait, through a redirect, after a
# failure or two, or as a 404. A "limited" origin has spells of 429.
KINDS = (
    ["plain"] * 12
    + ["gzip", "slow", "moved", "shaky", "missing", "limited"] * 2
    + ["slow", "shaky"]
)
# Origins of these kinds never answer.
DEAD = ("refusing", "hanging")
# Origins of these kinds fail for longer than the hold. "late" and "down" answer 503 for
# robots.txt, and "overloaded" answers 429 for pages.
LONG_OUTAGES = ("late", "down", "overloaded")
# One host in HOSTS_PER_TROUBLE has each of these kinds.
TROUBLES = (*DEAD, *LONG_OUTAGES)
HOSTS_PER_TROUBLE = 40

# One request fails with a status, a body that breaks off, or a closed connection.
FAILURES = ["503", "429", "cut", "reset"]


@dataclass(eq=False)
class Origin:
    host: str
    kind: str
    delay: float
    # Its robots.txt forbids these folders, except for paths that end in "-open".
    closed: list
    # In every run, the first tries at its robots.txt fail in these ways.
    outages: list
    keeps_alive: bool
    # The server sets the URL, once it has a port.
    url: str = ""
    # These are its pages and files, by path.
    pages: dict = field(default_factory=dict)

    @property
    def robots_txt(self):
        text = "User-agent: Other\nDisallow: /\n\n"
        text += f"User-agent: *\nCrawl-delay: {self.delay}\n"
        for folder in self.closed:
            text += f"Disallow: /{folder}/\nAllow: /{folder}/*-open$\n"
        return text


@dataclass(eq=False)
class Page:
    """A page, or a file that the spider leaves to a pipeline."""

    origin: Origin
    path: str
    allowed: bool
    is_file: bool
    # The first requests for it fail in these ways.
    failures: list = field(default_factory=list)
    redirect: "Page | None" = None
    links: list = field(default_factory=list)

    @property
    def url(self):
        return self.origin.url + self.path


class World:
    """Origins with about ``size`` pages and files in all.

    Every page can be reached from ``starts`` by way of allowed pages, so a whole crawl
    fetches all the allowed ones.
    """

    def __init__(self, rng, size):
        self._rng = rng
        self.origins = []
        self.pages = []
        self.starts = []
        # These pages are allowed and have a body, so links can be put on them.
        self._parents = []
        hosts = min(max(size // 8, 20), 600)
        for number in range(hosts):
            self._add_host(number)
        # A host with a long delay gets few pages, or it alone would set the time that
        # the soak takes.
        self._weights = [0.1 / max(origin.delay, 0.1) for origin in self.origins]
        while len(self.pages) < size:
            self._add_link()

    def _add_host(self, number):
        rng = self._rng
        host = f"127.9.{number // 250}.{number % 250 + 1}"
        delay = rng.choice(DELAYS)
        position = number % HOSTS_PER_TROUBLE
        if position < len(TROUBLES):
            self._add_origin(host, TROUBLES[position], delay)
        elif rng.random() < 0.1:
            # Two ports of a host share its delay, so each needs a file that states it.
            kinds = [kind for kind in KINDS if kind != "missing"]
            for _ in range(2):
                self._add_origin(host, rng.choice(kinds), delay)
        else:
            self._add_origin(host, rng.choice(KINDS), delay)

    def _add_origin(self, host, kind, delay):
        rng = self._rng
        outages = []
        if kind == "shaky":
            outages = self._failures()
        if kind == "missing" or kind in DEAD:
            # The crawler never gets rules from this origin.
            closed = []
            delay = 0
        else:
            closed = rng.sample(FOLDERS, rng.randint(0, 2))
        keeps_alive = rng.random() < 0.7
        self.origins.append(Origin(host, kind, delay, closed, outages, keeps_alive))

    def _failures(self):
        return self._rng.choices(FAILURES, k=self._rng.randint(1, 2))

    def _add_link(self):
        rng = self._rng
        if not self._parents or rng.random() < 0.3:
            self.starts.append(self._add_page())
            return
        parent = rng.choice(self._parents)
        if rng.random() < 0.05:
            # This link to a known page is for the duplicate filter to drop.
            target = rng.choice(self._parents)
        else:
            target = self._add_page(is_file=rng.random() < 0.12)
        parent.links.append(target)

    def _add_page(self, *, is_file=False):
        rng = self._rng
        (origin,) = rng.choices(self.origins, self._weights)
        folder = rng.choice(FOLDERS)
        path = f"/{folder}/{len(self.pages)}"
        allowed = folder not in origin.closed
        if rng.random() < 0.2:
            path += "-open"
            allowed = True
        if origin.kind in DEAD:
            allowed = False
        if origin.kind == "hanging" or origin.kind in LONG_OUTAGES:
            # A file cannot wait in a queue, so it is not expected to outlast these.
            is_file = False
        page = Page(origin, path, allowed, is_file)
        origin.pages[path] = page
        self.pages.append(page)
        if allowed:
            self._choose_answer(page)
        return page

    def _choose_answer(self, page):
        """Decide whether the page fails at first, and redirects or can have links."""
        chance = self._rng.random()
        if chance < 0.05:
            page.failures = self._failures()
        if page.is_file or page.origin.kind in LONG_OUTAGES:
            return
        if chance > 0.97 and self._parents:
            page.redirect = self._rng.choice(self._parents)
        elif chance > 0.9:
            page.redirect = self._add_page()
        else:
            self._parents.append(page)
