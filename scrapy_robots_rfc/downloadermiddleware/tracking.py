"""The first and the last step of a request: its state is opened, and closed."""

from collections import Counter

from scrapy import Request
from scrapy.http import Response

from ..crawl.errors import RobotsDenied
from ..robotstxt.proof import PROOF
from ..throttle.request_state import RequestState
from .parts import Parts


class Tracking:
    """Sees to it that a request leaves nothing behind, however it ends.

    A dry run sends refused requests, so Scrapy may retry them. This class owns the URLs
    of those retries while they are queued, so that no refusal is reported again.
    """

    def __init__(self, parts: Parts) -> None:
        self._is_dry_run = parts.context.config.dry_run
        self._active = parts.active
        self._back_off = parts.back_off
        self._recorder = parts.context.recorder
        self._requeuer = parts.requeuer
        self._refused_retries: Counter[str] = Counter()

    def open(self, request: Request) -> RequestState:
        self._requeuer.restore(request)
        # A proof may have come along with a copy of another page's meta.
        request.meta.pop(PROOF, None)
        from_scheduler = self._requeuer.came_from_scheduler(request)
        page = self._active.open(request, from_scheduler=from_scheduler)
        if request.url in self._refused_retries:
            self._carry_refusal_over(page, request.url)
        return page

    def _carry_refusal_over(self, page: RequestState, url: str) -> None:
        page.note_refusal()
        self._refused_retries[url] -= 1
        if not self._refused_retries[url]:
            del self._refused_retries[url]

    def note_denied(self, page: RequestState, denied: RobotsDenied) -> RobotsDenied:
        """Tell the recorder, which warns of a site that forbids all its start URLs.

        The result is the same error without its traceback. A refusal is no fault, and
        the frames would stay in memory until the next garbage collection.
        """
        reason = denied.verdict.reason
        self._recorder.note_refused(page.request, page.origin, reason, str(denied))
        return denied.with_traceback(None)

    def close(self, page: RequestState, result: Response | Request | None) -> None:
        """``result`` is what the downloader returns, or None if it raises."""
        try:
            self._back_off.finish(page, result)
            has_ended = not isinstance(result, Request)
            if not page.refused and (page.permit or has_ended):
                self._recorder.note_passed(page.request, page.origin, ended=has_ended)
            if self._is_dry_run and page.refused and _is_retry(page.request, result):
                self._refused_retries[page.request.url] += 1
        finally:
            page.close()


def _is_retry(request: Request, result: Response | Request | None) -> bool:
    return isinstance(result, Request) and result.url == request.url
