"""Scrapy's retries, as far as they concern a page that its host has refused."""

from functools import cached_property

from scrapy import Request
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..crawl.marks import LAST_PRIORITY, REFILTER
from .proxies import drop_picked_proxy
from .request_state import RequestState


class RetrySettings:
    """Tells what Scrapy's RetryMiddleware will do, from its settings and meta keys."""

    def __init__(self, settings: BaseSettings) -> None:
        self._settings = settings

    @cached_property
    def network_errors(self) -> tuple[type[Exception], ...]:
        names = self._settings.getlist("RETRY_EXCEPTIONS")
        return tuple(load_object(name) for name in names)

    def is_last_retry(self, request: Request) -> bool:
        """Whether the request is a retry, and will get no further one."""
        most: int | None = request.meta.get("max_retry_times")
        if most is None:
            most = self._settings.getint("RETRY_TIMES")
        retries: int = request.meta.get("retry_times", 0)
        return 0 < most <= retries


def make_retry_free(page: RequestState) -> None:
    """Have RetryMiddleware retry the refused request, without counting that.

    With one retry taken off its count, even a request that has had its last retry gets
    another. ``RequestState.restore_meta`` then gives the retry the count from before.
    """
    retries = page.request.meta.setdefault("retry_times", 0)
    page.override_meta("retry_times", max(retries - 1, 0))
    page.retry_is_free = True


def prepare_free_retry(page: RequestState, retry: Request) -> None:
    """Adjust the copy that RetryMiddleware has made, before it is scheduled."""
    request = page.request
    # A retry has dont_filter, with which its redirect would pass the duplicate filter.
    if not request.dont_filter:
        retry.meta[REFILTER] = True
    # One page that is always refused must not be every probe, or the host's other pages
    # would get no chance.
    retry.priority = min(retry.priority, request.priority - 1)
    if page.was_probe:
        retry.priority = min(retry.priority, LAST_PRIORITY)
    drop_picked_proxy(page, retry)
