"""Counts the pages of each site, and the time that it takes, for the HTML report.

Only a crawl with such a report has a meter, so no other pays for these signals.
"""

from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..protocol.origins import Origin, is_robots_url, origin_of
from ..reporting.summary import Summary
from ..reporting.traffic import SiteTraffic
from ..settings import Config
from .identity import Identity
from .marks import is_robots_fetch, original_url


class Meter:
    """Owns the list of the downloads that are under way. The summary has the sums."""

    def __init__(
        self, crawler: Crawler, config: Config, identity: Identity, summary: Summary
    ) -> None:
        self._config = config
        self._identity = identity
        self._summary = summary
        self._downloads: WeakKeyDictionary[Request, SiteTraffic] = WeakKeyDictionary()
        connect = crawler.signals.connect
        connect(self._begin_download, signals.request_reached_downloader)
        connect(self._note_status, signals.response_downloaded)
        connect(self._end_download, signals.request_left_downloader)
        connect(self._note_response, signals.response_received)

    def _begin_download(self, request: Request) -> None:
        origin = _origin(request)
        if origin and request not in self._downloads:
            site = self._summary.traffic.of(origin.name)
            site.begin_download(self._delay(request, origin))
            self._downloads[request] = site
            if _is_for_a_page(request):
                site.note_page_request()

    def _note_status(self, response: Response, request: Request) -> None:
        site = self._downloads.get(request)
        if site and _is_for_a_page(request):
            site.note_status(response.status)

    def _end_download(self, request: Request) -> None:
        site = self._downloads.pop(request, None)
        if site:
            site.end_download()

    def _note_response(self, response: Response, request: Request) -> None:
        """Scrapy sends this for no response that is retried, redirected or withheld."""
        origin = _origin(request)
        if origin and _is_for_a_page(request):
            self._summary.note_response(origin.name, response.status)

    def _delay(self, request: Request, origin: Origin) -> float:
        """Return the delay that the crawl keeps to, which may not be the site's."""
        config = self._config
        if not config.paces:
            return 0
        delay = 0.0
        if config.crawl_delay:
            delay = min(self._summary.delay_of(origin.name), config.longest_delay)
        if config.has_own_rules and not is_robots_fetch(request):
            agent = self._identity.agent(request)
            delay = max(delay, config.own_rules.delay(origin.host, agent))
        return delay


def _origin(request: Request) -> Origin | None:
    """A request to a gateway counts for the site of its page."""
    try:
        return origin_of(original_url(request) or request.url)
    except ValueError:
        # An exempt request can get this far with a bad host or port.
        return None


def _is_for_a_page(request: Request) -> bool:
    """A sitemap spider asks for robots.txt itself, and that is no page either."""
    if is_robots_fetch(request):
        return False
    return not is_robots_url(original_url(request) or request.url)
