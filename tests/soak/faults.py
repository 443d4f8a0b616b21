"""Add-ons that break the product on purpose, so that the soak can be seen to notice."""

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
    def update_settings(self, settings):
        def requeue(requeuer, page, reason, original=Requeuer.requeue):
            request = original(requeuer, page, reason)
            request.dont_filter = False
            return request

        Requeuer.requeue = requeue


class LosesFiles:
    def update_settings(self, settings):
        def allow(page, permit, original=RequestState.allow):
            if page.request.callback is NO_CALLBACK:
                raise IgnoreRequest
            original(page, permit)

        RequestState.allow = allow


class SavesWaitingRequestsTwice:
    def update_settings(self, settings):
        def requeue(requeuer, page, reason, original=Requeuer.requeue):
            request = original(requeuer, page, reason)
            if request.meta.get(REFILTER) and request.callback is None:
                requeuer._context.crawler.engine.crawl(request.copy())
            return request

        Requeuer.requeue = requeue


class HalvesDelays:
    def update_settings(self, settings):
        def set_delay(
            clock, origin, delay, fetched, crawl, original=HostClock.set_delay
        ):
            original(clock, origin, delay / 2, fetched, crawl)

        HostClock.set_delay = set_delay


class IgnoresRetryAfter:
    def update_settings(self, settings):
        Trouble.postpone = lambda trouble, seconds: None


class NeverGrantsATurn:
    def update_settings(self, settings):
        HostClock._ring = lambda clock: None


class RaisesInTheMatcher:
    def update_settings(self, settings):
        Rules.check = lambda rules, url: 1 / 0
