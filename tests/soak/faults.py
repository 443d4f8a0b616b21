"""Add-ons that break the product on purpose, so that the soak can be seen to notice."""

from scrapy.exceptions import IgnoreRequest
from scrapy.http.request import NO_CALLBACK

from scrapy_robots_rfc import Rules
from scrapy_robots_rfc.crawl.trouble import Trouble
from scrapy_robots_rfc.protocol.verdict import NO_RULE
from scrapy_robots_rfc.waiting.clocks import HostClock
from scrapy_robots_rfc.waiting.requeue import REFILTER, Requeuer
from scrapy_robots_rfc.waiting.tickets import Ticket


class AllowsEverything:
    def update_settings(self, settings):
        Rules.check = lambda rules, url: NO_RULE


class LetsTheDuplicateFilterDropWaitingRequests:
    def update_settings(self, settings):
        def requeue(requeuer, request, original=Requeuer.requeue, **options):
            original(requeuer, request, **options).dont_filter = False
            return request

        Requeuer.requeue = requeue


class LosesFiles:
    def update_settings(self, settings):
        def admit(ticket, admission, original=Ticket.admit):
            if ticket.request.callback is NO_CALLBACK:
                raise IgnoreRequest
            return original(ticket, admission)

        Ticket.admit = admit


class SavesWaitingRequestsTwice:
    def update_settings(self, settings):
        def requeue(requeuer, request, original=Requeuer.requeue, **options):
            if (
                original(requeuer, request, **options).meta.get(REFILTER)
                and request.callback is None
            ):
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
