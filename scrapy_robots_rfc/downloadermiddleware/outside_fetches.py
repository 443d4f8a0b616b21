"""A middleware may fetch a page by itself, as those for Selenium do.

Such a request never reaches a download handler, but it does reach the site. So the
host's Crawl-delay must begin after it. We can tell only from how the request ends.
"""

from weakref import WeakSet

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..crawl.errors import RobotsDenied
from ..throttle.clocks import Turn
from .parts import Parts
from .rewrites import is_redirect


class OutsideFetches:
    """Ends the turn of a request that no download handler has had."""

    def __init__(self, parts: Parts) -> None:
        self._pacer = parts.pacer
        self._scrapy = parts.context.scrapy
        self._early_drops: WeakSet[Exception] = WeakSet()

    def process_exception(self, request: Request, exception: Exception) -> None:
        """Scrapy calls this only for what is raised before there is a response.

        A subclass of our middleware may have its own in place of this one. Every drop
        then begins the delay, which errs on the polite side.
        """
        if isinstance(exception, IgnoreRequest) and type(exception) is not RobotsDenied:
            self._early_drops.add(exception)

    def end_turn(
        self, turn: Turn, request: Request, outcome: Response | Request | Exception
    ) -> None:
        if turn.clock and self._reached_site(request, outcome):
            self._pacer.begin_delay(turn, turn.clock)
        turn.release()

    def _reached_site(
        self, request: Request, outcome: Response | Request | Exception
    ) -> bool:
        if isinstance(outcome, Response):
            return "cached" not in outcome.flags
        if isinstance(outcome, Request):
            retries = request.meta.get("retry_times", 0)
            is_retry = outcome.meta.get("retry_times", 0) > retries
            return is_retry or is_redirect(request, outcome)
        if not isinstance(outcome, IgnoreRequest):
            return True
        if isinstance(outcome, RobotsDenied) or outcome in self._early_drops:
            return False
        # One middleware gave a response, and another has dropped that.
        return not self._scrapy.in_http_cache(request)
