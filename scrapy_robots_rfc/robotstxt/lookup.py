"""The state of one search for an origin's rules."""

from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy import Request

from ..crawl.trouble import Trouble
from ..crawl.waiters import Scope
from ..protocol.access import Answer
from ..protocol.copies import Copy
from ..protocol.origins import Origin
from .fetching import Fetched
from .offers import RouteOffers
from .site import Site


class Found(NamedTuple):
    """A site's answer, and how it came to us."""

    answer: Answer
    # This is "network", "http_cache" or "store".
    source: str
    # In seconds. It is infinite if the HTTP cache cannot say.
    age: float = 0


@dataclass(slots=True, eq=False)
class Lookup:
    """Once a lookup has begun, only the loader and its parts write to this."""

    origin: Origin
    # The first request that needed the rules.
    request: Request
    routes: RouteOffers
    # The newest copy that the site has given. It is used if the site is unreachable.
    last_good: Site | None
    # The cache had nothing for the origin, not even a failure.
    is_first: bool
    # This is set if earlier lookups have failed.
    trouble: Trouble | None = None
    first_fetch: Fetched | None = None
    # Every wait of the lookup goes through this, so that it can be called off.
    scope: Scope = field(default_factory=Scope)
    # The archive needs the body of each copy, and a Site does not keep that.
    found: dict[Copy, Found] = field(default_factory=dict)
