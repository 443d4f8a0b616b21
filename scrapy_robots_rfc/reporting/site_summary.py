"""Adds up the blocks of one origin by line, for the HTML report."""

from dataclasses import asdict, dataclass, field
from typing import Any

from .blocks import EARLIER_COPY, READ, Block
from .secrets import masked
from .text import excerpt

# Sites in each of the report's tables, causes for each site, and URLs for each cause.
MAX_SITES = 10_000
MAX_CAUSES = 25
MAX_SAMPLES = 3


@dataclass(slots=True)
class Cause:
    """Owns the count and the sample URLs of one line that blocks."""

    reason: str
    line_number: int
    line_text: str
    count: int = 0
    samples: list[str] = field(default_factory=list)
    # The crawler that the line is meant for, if that is not one of our names.
    crawler: str = ""

    def add_sample(self, url: str) -> None:
        if len(self.samples) < MAX_SAMPLES and url not in self.samples:
            self.samples.append(url)


@dataclass(slots=True)
class SiteSummary:
    """Owns one site's sums. ``fetch`` and ``delay`` are as in a SiteNote."""

    fetch: str = "was not read"
    delay: float | None = None
    count: int = 0
    causes: dict[str, Cause] = field(default_factory=dict)

    @property
    def was_read(self) -> bool:
        return self.fetch.startswith(READ) or self.fetch.endswith(EARLIER_COPY)

    def note_delay(self, seconds: float) -> None:
        """A file can ask each of our names for another delay. The longest is shown."""
        self.delay = max(self.delay or 0, seconds)

    def add(self, block: Block, crawler: str) -> None:
        self.count += 1
        cause = self._cause(block.reason, block.line_number, excerpt(block.line_text))
        if cause:
            cause.count += 1
            cause.crawler = crawler
            cause.add_sample(excerpt(block.url))

    def absorb(self, other: "SiteSummary") -> None:
        """Add what another spider has counted for the same site."""
        self.fetch = other.fetch
        if other.delay:
            self.note_delay(other.delay)
        self.count += other.count
        for theirs in other.causes.values():
            ours = self._cause(theirs.reason, theirs.line_number, theirs.line_text)
            if ours:
                ours.count += theirs.count
                ours.crawler = theirs.crawler
                for url in theirs.samples:
                    ours.add_sample(url)

    def _cause(self, reason: str, line_number: int, line_text: str) -> Cause | None:
        """Find or add a cause. Return None if there is no room for it."""
        key = cause_key(reason, line_number, line_text)
        if key not in self.causes and len(self.causes) < MAX_CAUSES:
            self.causes[key] = Cause(reason, line_number, line_text)
        return self.causes.get(key)

    # Releases 0.1.0 and 0.2.0 refuse a field that they do not know. So the names of the
    # crawlers are saved apart from the other fields.

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        for cause in fields["causes"].values():
            del cause["crawler"]
        return fields

    def crawlers(self) -> dict[str, str]:
        causes = self.causes.items()
        return {key: cause.crawler for key, cause in causes if cause.crawler}

    @classmethod
    def from_json(
        cls, fields: dict[str, Any], crawlers: dict[str, str]
    ) -> "SiteSummary":
        causes = {}
        for key, saved in fields["causes"].items():
            cause = Cause(**saved, crawler=crawlers.get(key, ""))
            # Earlier releases saved the URLs with their secrets.
            cause.samples = [masked(url) for url in cause.samples]
            causes[key] = cause
        return cls(**{**fields, "causes": causes})


def cause_key(reason: str, line_number: int, line_text: str) -> str:
    """The key is a string because it is saved in JSON."""
    return f"{reason} {line_number} {line_text}"
