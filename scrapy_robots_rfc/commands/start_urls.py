"""Runs the ``start`` of the project's spider, and sends none of its requests."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from scrapy import Request, Spider
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.http import Response
from scrapy.utils.url import url_is_from_any_domain

from ..crawl.marks import is_robots_fetch
from ..crawl.waiters import after
from ..protocol.origins import origin_of
from ..reporting.text import counted, loggable
from . import terminal
from .errors import BadInput
from .lists import Entry

# A Request takes far more memory than a line of a list, so its batches are smaller.
MAX_REQUESTS = 10_000

# A batch ends after so many seconds, so that a slow ``start`` shows progress.
_BATCH_SECONDS = 1.0


async def start_entries(
    spider_class: type[Spider], spider: Spider, is_stopping: Callable[[], bool]
) -> AsyncIterator[list[Entry]]:
    """Yield the start requests that a crawl would bring to the middleware.

    ``spider`` is the command's own, whose class extends ``spider_class``.
    """
    _refuse_shared_queue(spider_class)
    outputs = aiter(spider_class.start(spider))
    offsite = Offsite(spider)
    has_more = True
    while has_more and not is_stopping():
        requests: list[Request] = []
        try:
            with _without_downloads(spider):
                has_more = await _take_some(outputs, requests)
        except Exception as error:
            cause = loggable(f"{type(error).__name__}: {error}")
            if isinstance(error, AttributeError):
                cause += (
                    ". This command calls no signal handlers, such as spider_opened"
                )
            raise BadInput(f"the start of {spider.name!r} failed: {cause}") from None
        yield entries_of(offsite.without(requests))
        # The reactor needs a turn to hear of a Ctrl-C.
        await after(0)
    offsite.report()


def entries_of(requests: list[Request]) -> list[Entry]:
    """Leave out requests such as those for local files, which concern no site."""
    return [Entry(each.url, request=each) for each in requests if _has_site(each)]


def _has_site(request: Request) -> bool:
    try:
        return origin_of(request.url) is not None
    except ValueError:
        # The entry will be reported with this error.
        return True


class Offsite:
    """Owns the count of the requests that Scrapy's offsite middleware would drop."""

    def __init__(self, spider: Spider) -> None:
        self._spider = spider
        self._is_on = bool(spider.crawler.get_downloader_middleware(OffsiteMiddleware))
        self._count = 0

    def without(self, requests: list[Request]) -> list[Request]:
        kept = list(filter(self._is_followed, requests))
        self._count += len(requests) - len(kept)
        return kept

    def report(self) -> None:
        if self._count:
            urls = counted(self._count, "URL")
            terminal.complain(f"left out {urls} outside the spider's allowed_domains")

    def _is_followed(self, request: Request) -> bool:
        domains = getattr(self._spider, "allowed_domains", None)
        if not (domains and self._is_on):
            return True
        if request.dont_filter or request.meta.get("allow_offsite"):
            return True
        origin = origin_of(request.url)
        return origin is None or url_is_from_any_domain(f"//{origin.host}", domains)


def _refuse_shared_queue(spider_class: type[Spider]) -> None:
    if any(
        base.__module__.startswith("scrapy_redis.") for base in spider_class.__mro__
    ):
        raise BadInput(
            "this spider takes its start URLs out of Redis, so a crawl would lose "
            "them. Give the URLs beside --spider"
        )


async def _take_some(outputs: AsyncIterator[object], requests: list[Request]) -> bool:
    """Add the next requests to the list. Return False if there are no more."""
    deadline = monotonic() + _BATCH_SECONDS
    async for output in outputs:
        if isinstance(output, Request):
            requests.append(output)
        if len(requests) == MAX_REQUESTS or monotonic() > deadline:
            return True
    return False


@contextmanager
def _without_downloads(spider: Spider) -> Iterator[None]:
    """Keep the spider from downloading a page by itself. It may ask ``self.robots``."""
    engine = spider.crawler.engine
    download = engine.download_async

    def refuse_pages(request: Request) -> Awaitable[Response]:
        if not is_robots_fetch(request):
            raise RuntimeError(
                f"it downloads {request.url}, and this command fetches no page. "
                "Give the URLs beside --spider"
            )
        return download(request)

    engine.download_async = refuse_pages  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        del engine.download_async
