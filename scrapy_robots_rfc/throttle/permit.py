"""A request's leave to be sent."""

from dataclasses import dataclass
from typing import Any

from ..protocol.origins import Origin


@dataclass(slots=True)
class Permit:
    """What a request may be sent for. No request is sent without a permit.

    Only ``downloadermiddleware/rules.py`` makes and changes permits. It gives one:

    - after an allowing verdict, or after any verdict in a dry run (``is_judged``);
    - to a request that is exempt, or that a fetch of robots.txt is waiting for;
    - provisionally, to get a request past the other middlewares before its verdict.
      That kind covers no download.
    """

    # The permit holds for this URL and this name of the crawler, and for no others.
    url: str
    agent: str
    # The origin whose rules and delay apply. None if the request is exempt.
    origin: Origin | None
    # The page's own URL. It differs from ``url`` if that leads to a gateway.
    page_url: str = ""
    # That gateway, whose delay applies too.
    gateway: Origin | None = None
    # What the response will get in its meta, if anything.
    proof: dict[str, Any] | None = None
    # With this, the cache can tell after a wait whether the verdict still holds.
    rules: Any = None
    # False if the request needed no verdict, or has not had it yet.
    is_judged: bool = False
    # Scrapy's HTTP cache may answer the request, but the site may not be asked.
    is_cache_only: bool = False
    # The other middlewares may see the request, and it is judged only after them.
    is_provisional: bool = False

    def covers(self, url: str, agent: str) -> bool:
        return self.url == url and self.agent == agent and not self.is_provisional
