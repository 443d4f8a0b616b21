"""The sites of a soak, made from a seed. What each allows is known by construction, not by our matcher."""

from dataclasses import dataclass, field

FOLDERS = "abcdef"
DELAYS = [0] * 10 + [0.02, 0.05, 0.1, 0.1, 0.3, 2]  # the longest outlasts a restart
KINDS = (
    ["plain"] * 12
    + ["gzip", "slow", "moved", "shaky", "missing", "limited"] * 2
    + ["slow", "shaky"]
)
DEAD = ("refusing", "hanging")  # These never answer.
# The robots.txt of the first two answers 503, and the pages of the last answer 429, for longer than the hold.
LONG_OUTAGES = ("late", "down", "overloaded")
FAILURES = ["503", "429", "cut", "reset"]


@dataclass(eq=False)
class Origin:
    host: str
    kind: str  # how it serves robots.txt, or what trouble it has
    delay: float
    closed: list  # folders
    outages: list  # how the first tries at robots.txt fail, in every run
    keeps_alive: bool
    url: str = ""  # set by the server
    pages: dict = field(default_factory=dict)

    @property
    def robots_txt(self):
        rules = "".join(
            f"Disallow: /{folder}/\nAllow: /{folder}/*-open$\n"
            for folder in self.closed
        )
        return f"User-agent: Other\nDisallow: /\n\nUser-agent: *\nCrawl-delay: {self.delay}\n{rules}"


@dataclass(eq=False)
class Page:
    origin: Origin
    path: str
    allowed: bool
    is_file: bool
    failures: list = field(default_factory=list)  # how its first requests fail
    redirect: "Page | None" = None
    links: list = field(default_factory=list)

    @property
    def url(self):
        return self.origin.url + self.path


class World:
    """Every page can be reached from ``starts`` by way of allowed ones, so a whole crawl fetches all allowed ones."""

    def __init__(self, rng, size):
        self._rng = rng
        self.origins, self.pages, self.starts = [], [], []
        for number in range(min(max(size // 8, 20), 600)):
            host, troubles = (
                f"127.9.{number // 250}.{number % 250 + 1}",
                (*DEAD, *LONG_OUTAGES),
            )
            self._add_host(
                host, troubles[number % 40] if number % 40 < len(troubles) else None
            )
        # A host with a long delay gets few pages, or it alone would set the time that the soak takes.
        self._weights = [0.1 / max(origin.delay, 0.1) for origin in self.origins]
        self._parents = []
        while len(self.pages) < size:
            self._add_link()

    def _add_host(self, host, trouble):
        rng = self._rng
        delay, ports = (
            rng.choice(DELAYS),
            2 if not trouble and rng.random() < 0.1 else 1,
        )
        for _ in range(ports):
            kind = trouble or rng.choice(
                [kind for kind in KINDS if ports == 1 or kind != "missing"]
            )
            outages = self._failures() if kind == "shaky" else []
            has_rules = kind not in ("missing", *DEAD)
            closed = rng.sample(FOLDERS, rng.randint(0, 2)) if has_rules else []
            self.origins.append(
                Origin(
                    host,
                    kind,
                    delay if has_rules else 0,
                    closed,
                    outages,
                    rng.random() < 0.7,
                )
            )

    def _failures(self):
        return self._rng.choices(FAILURES, k=self._rng.randint(1, 2))

    def _add_link(self):
        rng = self._rng
        if not self._parents or rng.random() < 0.3:
            self.starts.append(self._add_page())
            return
        links = rng.choice(self._parents).links
        # A link to a page that is known already is for the duplicate filter to drop.
        links.append(
            rng.choice(self._parents)
            if rng.random() < 0.05
            else self._add_page(is_file=rng.random() < 0.12)
        )

    def _add_page(self, *, is_file=False):
        rng = self._rng
        (origin,) = rng.choices(self.origins, self._weights)
        folder, is_open = rng.choice(FOLDERS), rng.random() < 0.2
        path = f"/{folder}/{len(self.pages)}{'-open' if is_open else ''}"
        # A file cannot wait in a queue, so it is not expected to outlast a long outage.
        is_file = is_file and origin.kind not in ("hanging", *LONG_OUTAGES)
        allowed = origin.kind not in DEAD and (is_open or folder not in origin.closed)
        page = origin.pages[path] = Page(origin, path, allowed, is_file)
        self.pages.append(page)
        if not allowed:
            return page
        chance = rng.random()
        if chance < 0.05:
            page.failures = self._failures()
        if is_file or origin.kind in LONG_OUTAGES:
            return page
        if chance > 0.97 and self._parents:
            page.redirect = rng.choice(self._parents)
        elif chance > 0.9:
            page.redirect = self._add_page()
        else:
            self._parents.append(page)
        return page
