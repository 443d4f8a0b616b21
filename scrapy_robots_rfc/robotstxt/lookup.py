"""The state of one search for an origin's rules."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from scrapy import Request

from ..crawl.trouble import Trouble
from ..crawl.waiters import Scope
from ..protocol.access import Answer
from ..protocol.copies import Copy, copy_of
from ..protocol.origins import Origin
from .fetching import Fetched
from .offers import RouteOffers
from .routes import Route
from .site import Site

# An age of more seconds than this comes from a Date header that is nonsense or missing.
_GREATEST_AGE = 1e9


class Found(NamedTuple):
    """A site's answer, and how it came to us."""

    answer: Answer
    # This is "network", "http_cache" or "store".
    source: str
    # In seconds. It is infinite if the HTTP cache cannot say.
    age: float = 0

    def identify(self) -> Copy:
        """Return what identifies the answer in a proof and in the archive."""
        if abs(self.age) >= _GREATEST_AGE:
            return copy_of(self.answer, None)
        now = datetime.now(timezone.utc)
        return copy_of(self.answer, now - timedelta(seconds=self.age))


@dataclass(slots=True, eq=False)
class Lookup:
    """Once a lookup has begun, only the loader and its parts write to this."""

    origin: Origin
    # The first request that needed the rules.
    request: Request
    routes: RouteOffers
    # The newest copy that the site has given. It is used if the site is unreachable.
    last_good: Site | None
    # What the cache had for the origin when the lookup began, even if only a failure.
    replaces: Site | None
    # This is set if earlier lookups have failed.
    trouble: Trouble | None = None
    first_fetch: Fetched | None = None
    last_route: Route | None = None
    # Every wait of the lookup goes through this, so that it can be called off.
    scope: Scope = field(default_factory=Scope)
    # The archive needs the body of each copy, and a Site does not keep that.
    found: dict[Copy, Found] = field(default_factory=dict)
