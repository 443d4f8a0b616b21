"""What other middlewares make of a request: redirects, retries and gateways.

A *gateway* is a service that fetches a page on the crawler's behalf, such as Splash or
a scraping API. Its middleware replaces a request for the page with a request to the
gateway. When we see that happen, we mark the new request with the page's URL. It is
then judged by the rules of both sites, and keeps to the delays of both.
"""

from collections.abc import Container
from dataclasses import dataclass
from urllib.parse import urlsplit

from scrapy import Request

from ..crawl.marks import ADDED_KEYS, DONT_OBEY, REWRITTEN, original_url
from ..protocol.origins import Origin, origin_of
from ..robotstxt.proof import Proof
from ..robotstxt.routes import Stage
from ..throttle.request_state import RequestState
from .parts import Parts


@dataclass(slots=True)
class Target:
    """The page that a request is for."""

    request: Request
    # This is the request's own URL, unless the request goes to a gateway.
    url: str
    # The origin whose rules apply. None if the request is exempt.
    origin: Origin | None
    stage: Stage
    gateway: Origin | None = None
    # If the gateway itself serves the page, its rules are the response's proof.
    mirrors_proof: Proof | None = None


class Rewrites:
    """Finds out which page a request is for, and marks those that stand for another."""

    def __init__(self, parts: Parts) -> None:
        self._context = parts.context
        self._enforcer = parts.enforcer
        self._sites = parts.sites

    async def target_of(
        self, page: RequestState, request: Request, stage: Stage
    ) -> Target:
        """Begin the judging. A request to a gateway may be refused here already."""
        url = request.url
        if stage is Stage.NEW and url != page.turn.url:
            self._note_early_change(page, request)
        origin = self._context.governing(request)
        page_url = original_url(request)
        if page_url:
            page_origin = self._context.governing_url(page_url)
            if page_origin:
                # The request counts as new. A fetch of robots.txt for a prepared one
                # may go past the middlewares, and would then miss the gateway.
                target = Target(request, page_url, page_origin, Stage.NEW, origin)
                page.begin_judging(page_origin)
                await self._judge_gateway(page, target)
                return target
        page.begin_judging(origin)
        return Target(request, url, origin, stage)

    def follow(self, page: RequestState, new_request: Request) -> Request:
        """A middleware has returned ``new_request`` in place of a response."""
        if is_redirect(page.request, new_request):
            self._limit_exemption(page.request, new_request)
            return new_request
        self._note_early_change(page, new_request)
        # After a download, another URL is usually a new try somewhere else. It is for
        # the same page only if it names that page's site.
        if not page.sent or (page.origin and _names_site(new_request, page.origin)):
            self.note_change(page, new_request)
        return new_request

    def note_change(self, page: RequestState, request: Request) -> None:
        """``request`` is what later middlewares have made of the one with a permit."""
        permit = page.permit
        if permit and permit.origin and request.url != permit.url:
            self._context.recorder.added_parameters.note(permit.url, request.url)
            _mark_rewritten(request, permit.page_url, page.own_meta_keys)

    def _note_early_change(self, page: RequestState, request: Request) -> None:
        """A gateway's middleware before ours keeps us from seeing the page's URL."""
        first_url = page.turn.url
        if request.url == first_url or page.permit or DONT_OBEY in page.own_meta_keys:
            return
        origin = self._context.governing_url(first_url)
        if origin and _names_site(request, origin):
            _mark_rewritten(request, first_url, page.own_meta_keys)

    async def _judge_gateway(self, page: RequestState, target: Target) -> None:
        request = target.request
        self._context.recorder.added_parameters.note(target.url, request.url)
        if target.gateway:
            wait = page.wait_for_rules
            site = await self._sites.for_url(target.gateway, request.url, request, wait)
            proof = await self._enforcer.enforce(
                site, request, request.url, wait, page.note_refusal
            )
            if _is_mirror(request, target.url):
                target.mirrors_proof = proof
        if self._context.config.dry_run:
            # Any refusal of the page was recorded before its request was rewritten.
            page.note_refusal()

    def _limit_exemption(self, request: Request, redirect: Request) -> None:
        """Scrapy copies ``dont_obey_robotstxt`` to a redirect, even to another host."""
        if not redirect.meta.get(DONT_OBEY):
            return
        if self._context.governing_redirect(request, redirect.url):
            del redirect.meta[DONT_OBEY]


def is_redirect(request: Request, new_request: Request) -> bool:
    urls = new_request.meta.get("redirect_urls")
    return bool(urls) and urls != request.meta.get("redirect_urls")


def _mark_rewritten(request: Request, page_url: str, own_keys: Container[str]) -> None:
    """Mark a request that stands for ``page_url``, if it goes to another site."""
    meant = urlsplit(page_url)
    sent = urlsplit(request.url)
    if (meant.scheme, meant.netloc) == (sent.scheme, sent.netloc):
        return
    meta = request.meta
    meta[REWRITTEN] = [request.url, page_url]
    added = [key for key in meta if key not in own_keys and isinstance(key, str)]
    added_earlier = meta.get(ADDED_KEYS, ())
    meta[ADDED_KEYS] = list(dict.fromkeys([*added_earlier, *added]))


def _names_site(request: Request, site: Origin) -> bool:
    """Whether the request tells its server of ``site``, as one to a gateway must."""
    url = urlsplit(request.url)
    texts = [f"{url.path}?{url.query}".encode(), request.body]
    for name, values in request.headers.items():
        if name != b"Referer":
            texts += values
    host = site.host.encode()
    return any(host in text for text in texts)


def _is_mirror(request: Request, page_url: str) -> bool:
    """Whether a rewritten request simply asks another site for the same path."""
    meant = urlsplit(page_url)
    sent = urlsplit(request.url)
    if (meant.path, meant.query) != (sent.path, sent.query):
        return False
    site = origin_of(page_url)
    return site is None or not _names_site(request, site)
