"""Add-ons that break the package on purpose, to show that the soak notices.

Each replaces a method when Scrapy loads the add-on. ``test_faults`` names the count
that each must raise.
"""

from scrapy.exceptions import IgnoreRequest
from scrapy.http.request import NO_CALLBACK

from scrapy_robots_rfc import Rules
from scrapy_robots_rfc.crawl.marks import REFILTER
from scrapy_robots_rfc.crawl.trouble import Trouble
from scrapy_robots_rfc.protocol.verdict import NO_RULE
from scrapy_robots_rfc.scheduler.requeue import Requeuer
from scrapy_robots_rfc.throttle.clocks import HostClock
from scrapy_robots_rfc.throttle.request_state import RequestState


class AllowsEverything:
    def update_settings(self, settings):
        Rules.check = lambda rules, url: NO_RULE


class LetsTheDuplicateFilterDropWaitingRequests:
    """The filter has seen a request that goes back to the scheduler, so drops it."""

    def update_settings(self, settings):
        original = Requeuer.requeue

        def requeue(requeuer, page, reason):
            request = original(requeuer, page, reason)
            request.dont_filter = False
            return request

        Requeuer.requeue = requeue


class LosesFiles:
    """Drops the downloads of pipelines, which are the requests without a callback."""

    def update_settings(self, settings):
        original = RequestState.allow

        def allow(page, permit):
            if page.request.callback is NO_CALLBACK:
                raise IgnoreRequest
            original(page, permit)

        RequestState.allow = allow


class SavesWaitingRequestsTwice:
    """Schedules a copy of each page that goes back to the scheduler."""

    def update_settings(self, settings):
        original = Requeuer.requeue

        def requeue(requeuer, page, reason):
            request = original(requeuer, page, reason)
            if request.meta.get(REFILTER) and request.callback is None:
                requeuer._context.crawler.engine.crawl(request.copy())
            return request

        Requeuer.requeue = requeue


class HalvesDelays:
    def update_settings(self, settings):
        original = HostClock.set_delay

        def set_delay(clock, origin, delay, fetched, crawl):
            original(clock, origin, delay / 2, fetched, crawl)

        HostClock.set_delay = set_delay


class IgnoresRetryAfter:
    def update_settings(self, settings):
        Trouble.postpone = lambda trouble, seconds: None


class NeverGrantsATurn:
    """Requests that wait for a host's delay are never woken."""

    def update_settings(self, settings):
        HostClock._ring = lambda clock: None


class RaisesInTheMatcher:
    def update_settings(self, settings):
        Rules.check = lambda rules, url: 1 / 0
