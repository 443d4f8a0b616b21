"""Finds the sitemaps of each site.

A step is taken only when all before it have given no URL: the Sitemap lines, each of
the usual paths, and the same again at the origin that the start URL redirects to.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import DontCloseSpider, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.response import get_meta_refresh
from w3lib.url import safe_url_string

from ..crawl.marks import TRAIL
from ..protocol.origins import is_robots_url, web_url
from ..protocol.verdict import Reason
from ..reporting.log import logger
from ..reporting.text import loggable
from .reader import Reader
from .search import Outcome, Problem, Search, Searches, is_same
from .sitemap_log import SitemapLog, failed_download
from .trail import SitemapRequest, Trail, named_by_user, site_of, trail_of

if TYPE_CHECKING:
    from .sitemap import RobotsSitemapSpider

USUAL_PATHS = ("/sitemap.xml", "/sitemap_index.xml")
# So many redirects of a start URL are followed, to see where its site has moved.
MAX_REDIRECTS = 5


class Finder:
    """Makes every request of the spider that is not for a listed page."""

    def __init__(self, spider: "RobotsSitemapSpider") -> None:
        self._spider = spider
        self._searches = Searches()
        self._log = SitemapLog(self._warn)
        self._reader = Reader(spider, self._log)

    # ``scrapy robots plan`` overrides these three.

    def _prepare(self, request: Request) -> Request:
        return request

    def _schedule(self, request: Request) -> None:
        """If it were yielded, DEPTH_LIMIT and nofollow would take it for a link."""
        self._spider.crawler.engine.crawl(request)

    def _warn(self, line: str, may_pass: bool) -> None:
        logger.warning("%s", line, extra={"spider": self._spider})

    # The start.

    def begin_at_sitemap(self, url: str) -> list[Request]:
        trail = named_by_user(url)
        self._searches.note_named(trail)
        return list(self._requests_for([trail]))

    async def begin_at_site(self, start_url: str) -> list[Request]:
        site = site_of(start_url.strip())
        if not site:
            self._spider.logger.error(
                "Skipping the site %s: it is not an http or https URL",
                loggable(start_url),
            )
            return []
        if site in self._searches:
            return []
        search = self._searches.of(site)
        # If Scrapy cannot request the start URL, the site's home page stands in.
        with suppress(ValueError):
            if not is_robots_url(start_url):
                search.start_url = Request(start_url.strip()).url
        return await self._search_origin(search)

    # The spider's callbacks and signals.

    def on_sitemap(self, response: Response) -> Iterator[Request]:
        # A response in a project's test may have no request.
        request = response.request or Request(response.url)
        trail = trail_of(request)
        outcome = None
        if "redirect_urls" in request.meta:
            outcome = self._searches.outcome_of(response.url)
        if outcome is None or outcome.problem:
            outcome = yield from self._reader.read(response, trail)
        yield from self._requests_for(outcome.children)
        self._record(trail, outcome, landing=response.url)

    def on_failure(self, failure: Any) -> None:
        trail = trail_of(failure.request)
        self._record(trail, Outcome(problem=self._problem_in(failure)))

    async def after_outage(self, outcome: Any, origin: str) -> list[Request]:
        """Go on with a site whose robots.txt was unreachable at first.

        ``outcome`` is the response or the failure of /sitemap.xml.
        """
        trail = trail_of(outcome.request)
        search = self._searches.of(trail.site)
        search.origin = origin
        named = await self._sitemap_lines(search)
        is_response = isinstance(outcome, Response)
        if not (named or is_response or isinstance(outcome.value, IgnoreRequest)):
            # The site was given up, so there is no use in asking it for more.
            search.paths_left.clear()
            search.start_url = ""
            self._searches.wait_for(search, [trail])
            self.on_failure(outcome)
            return []

        # The duplicate filter would drop another request for /sitemap.xml. So if that
        # is wanted, the outcome in hand is the one to go by.
        self._searches.claim(trail.url)
        self._schedule_all(self._first_steps(search, named))
        is_named = any(is_same(trail.url, each.url) for each in named)
        if named and not is_named:
            self._searches.put_aside(trail.url)
            return []
        if is_response:
            return list(self._spider._parse_sitemap(outcome) or ())
        self.on_failure(outcome)
        return []

    async def after_start_url(self, outcome: Any) -> None:
        """``outcome`` is the response or the failure of the start URL."""
        trail = trail_of(outcome.request)
        search = self._searches.of(trail.site)
        # If another run took the earlier steps, this is the only sign that they failed.
        self._searches.note_problem(trail.site)
        search.start_url = self._moved_to(search, trail.url, outcome)
        origin = site_of(search.start_url)
        if origin and origin != search.origin:
            search.origin = origin
            self._schedule_all(await self._search_origin(search))
        else:
            self._schedule_all(self._next_steps(search))

    def on_idle(self) -> None:
        sitemaps = list(self._searches.to_read_again())
        for trail in sitemaps:
            self._schedule(self._request(trail, dont_filter=True))
        if sitemaps:
            raise DontCloseSpider

    def on_close(self) -> None:
        for search in self._searches.unfinished():
            self._log.problems_of(search)

    # The steps of a search.

    async def _search_origin(self, search: Search) -> list[Request]:
        usual = self._request(search.trail(search.origin + USUAL_PATHS[0]))
        verdict = await self._spider.robots.check(usual)
        if verdict.reason is not Reason.unreachable:
            return self._first_steps(search, await self._sitemap_lines(search))
        # This request stays in the scheduler until the site is back, so its callback
        # runs at a time when the Sitemap lines can be read.
        usual.callback = self._spider._after_outage
        usual.errback = self._spider._after_outage
        usual.cb_kwargs["site"] = search.origin
        return [usual]

    async def _sitemap_lines(self, search: Search) -> list[Trail]:
        question = self._request(search.trail(search.origin))
        lines = await self._spider.robots.sitemaps(question)
        return [search.trail(line.url) for line in lines]

    def _first_steps(self, search: Search, named: list[Trail]) -> list[Request]:
        if not named:
            search.remark(f"{search.origin}/robots.txt", "gives no Sitemap line")
        search.paths_left = list(USUAL_PATHS)
        requests = list(self._requests_for(named))
        self._searches.wait_for(search, named)
        return requests + self._next_steps(search)

    def _next_steps(self, search: Search) -> list[Request]:
        """A step whose outcome is known already is followed by the next at once."""
        requests: list[Request] = []
        while search.is_due:
            if search.has_urls:
                self._searches.end(search)
                self._log.problems_of(search)
            elif search.paths_left:
                guess = search.trail(search.origin + search.paths_left.pop(0))
                requests += self._requests_for([guess])
                self._searches.guess(search, guess)
            elif search.start_url:
                return [self._start_url_request(search)]
            elif not self._searches.wait_for_named(search):
                self._searches.end(search)
                self._reader.count("sites_without_urls")
                self._log.no_urls(search)
        return requests

    def _moved_to(self, search: Search, url: str, outcome: Any) -> str:
        """Return the URL that the start URL leads to, if that is to be followed."""
        if not isinstance(outcome, Response):
            search.problems.append(self._problem_in(outcome)._replace(is_remark=True))
            return ""
        search.redirects += 1
        target = _redirect_in(outcome)
        if not target:
            search.remark(url, "leads to no other site")
        elif not self._reader.is_on_site(target):
            search.remark(url, f"leads to {loggable(target)}, outside allowed_domains")
        elif search.redirects > MAX_REDIRECTS:
            search.remark(url, "redirects too often")
        else:
            search.remark(url, f"leads to {loggable(target)}")
            return target
        return ""

    def _problem_in(self, failure: Any) -> Problem:
        url = trail_of(failure.request).url
        return failed_download(url, failure.value, self._reader.max_bytes)

    def _record(self, trail: Trail, outcome: Outcome, landing: str = "") -> None:
        searches = self._searches.record(trail, outcome, landing)
        if outcome.problem:
            self._reader.count("failed")
            if not searches:
                self._log.problem(trail.site, outcome.problem)
        for search in searches:
            self._schedule_all(self._next_steps(search))

    # The requests.

    def _schedule_all(self, requests: list[Request]) -> None:
        for request in requests:
            self._schedule(request)

    def _requests_for(self, sitemaps: Iterable[Trail]) -> Iterator[Request]:
        for trail in sitemaps:
            if not self._searches.claim(trail.url):
                continue
            try:
                request = self._request(trail, self._searches.was_put_aside(trail.url))
            except ValueError:
                problem = Problem(trail.url, "is not a valid URL")
                self._record(trail, Outcome(problem=problem))
            else:
                yield request

    def _start_url_request(self, search: Search) -> Request:
        # The filter must not remember the page, since a sitemap may yet list it.
        request = self._request(search.trail(search.start_url), dont_filter=True)
        request.callback = self._spider._after_start_url
        request.errback = self._spider._after_start_url
        # We follow its redirects ourselves, so that they stay in allowed_domains.
        request.meta.update(dont_redirect=True, handle_httpstatus_all=True)
        return request

    def _request(self, trail: Trail, dont_filter: bool = False) -> Request:
        meta = {
            TRAIL: trail.as_mark(),
            # Sites keep their sitemaps on CDNs. The pages do not inherit this.
            "allow_offsite": True,
            # Scrapy also stops unpacking a Content-Encoding at this size.
            "download_maxsize": self._reader.max_bytes,
        }
        request = SitemapRequest(
            trail.url,
            callback=self._spider._parse_sitemap,
            errback=self._spider._sitemap_failed,
            meta=meta,
            dont_filter=dont_filter,
        )
        return self._prepare(request)


def _redirect_in(response: Response) -> str | None:
    reference: str | bytes | None = None
    with suppress(ValueError):
        if 300 <= response.status < 400:
            reference = response.headers.get("Location")
        elif isinstance(response, HtmlResponse):
            _, reference = get_meta_refresh(response)
        if reference:
            return web_url(response.url, safe_url_string(reference))
    return None
