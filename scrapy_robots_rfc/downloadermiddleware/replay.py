"""A replay is a crawl that takes its pages from Scrapy's HTTP cache.

If that cache lacks a site's robots.txt, the site's cached pages are still replayed. But
nothing says which of its other pages are allowed, so none of those may be sent.
"""

from scrapy import Request

from ..protocol.access import UNREACHABLE
from ..robotstxt.site import NOT_IN_REPLAY
from ..throttle.request_state import RequestState
from .parts import Parts


class Replay:
    def __init__(self, parts: Parts) -> None:
        self._enforcer = parts.enforcer

    def refuse_if_missing(self, page: RequestState, request: Request) -> None:
        """The cache has not answered ``request``, so it is about to go to its site."""
        permit = page.permit
        if permit and permit.is_cache_only and permit.origin:
            self._enforcer.refuse(
                request,
                UNREACHABLE,
                permit.origin,
                permit.agent,
                NOT_IN_REPLAY,
                page.note_refusal,
            )
