"""Finds what went wrong in the server's log. Each count is a list of its cases."""

from collections import Counter, defaultdict
from itertools import pairwise

from .server import ROBOTS_PATHS
from .world import DEAD, LONG_OUTAGES

# A request that arrives within so many seconds of a Retry-After may have been sent
# before the crawler saw that answer.
ON_ITS_WAY = 1

# The docs state these two limits, so their counts do not fail a soak.
GIVEN_UP = "given up, having no queue to wait in"
RESENT = "resent by the HTTP client"
KNOWN_LIMITS = (GIVEN_UP, RESENT)


def audit(world, log, failures, heard):
    """``failures`` and ``heard`` are what the spider has written in its ``Notes``."""
    page_hits = [hit for hit in log if hit.path not in ROBOTS_PATHS]
    # When a site refuses every request for a while, no page is any nearer to success.
    tries = Counter(hit.page for hit in page_hits if hit.retry_after is None)
    needed = {page: len(page.failures) + 1 for page in world.pages if page.allowed}
    missing = {page for page in needed if tries[page] < needed[page]}
    given_up = {page for page in missing if _may_fail(page, failures)}
    discovered = _links_of(needed.keys() - missing)

    lost = missing - given_up
    # A request for a dead site cannot succeed, but the spider must hear that it failed.
    for page in discovered.union(world.starts):
        if page.origin.kind in DEAD and page.url not in failures:
            lost.add(page)

    return {
        "forbidden fetches": [hit.url for hit in page_hits if not hit.page.allowed],
        "lost pages": [page.url for page in lost if not page.is_file],
        # The files of a lost page are no loss of their own.
        "lost files": [page.url for page in lost & discovered if page.is_file],
        "repeats": [page.url for page in needed if tries[page] > needed[page]],
        "short gaps": list(_short_gaps(log)),
        "early requests": list(_early_requests(log, heard)),
        GIVEN_UP: [page.url for page in given_up],
        RESENT: _resent(log),
    }


def _links_of(pages):
    """Everything that the pages link or redirect to."""
    links = set()
    for page in pages:
        links.update(page.links)
        if page.redirect:
            links.add(page.redirect)
    return links


def _may_fail(page, failures):
    """Whether the page failed because it had no queue of ours to wait in."""
    circumstances = failures.get(page.url, ())
    if page.is_file:
        return "stopping" in circumstances
    return page.origin.kind in LONG_OUTAGES and "other queue" in circumstances


def _resent(log):
    arrivals = Counter((hit.download, hit.url) for hit in log)
    return [url for (_, url), times in arrivals.items() if times > 1]


def _hits_by_host(log):
    by_host = defaultdict(list)
    for hit in log:
        by_host[hit.origin.host].append(hit)
    return by_host.values()


def _early_requests(log, heard):
    """The requests that came before a Retry-After of their host had passed."""
    for hits in _hits_by_host(log):
        # These are the hits whose Retry-After is still running, the oldest first.
        running = []
        for hit in hits:
            running = [old for old in running if hit.time < old.time + old.retry_after]
            if running and hit.time > running[0].time + ON_ITS_WAY:
                seconds = hit.time - running[0].time
                yield f"{hit.url}: {seconds:.3f} s after a Retry-After"
            if hit.retry_after and hit.download in heard:
                running.append(hit)


def _short_gaps(log):
    """The requests that followed another to their host sooner than its Crawl-delay."""
    for hits in _hits_by_host(log):
        for first, second in pairwise(hits):
            if first.path in ROBOTS_PATHS and second.path in ROBOTS_PATHS:
                # The delay may not be known yet.
                continue
            if first.download == second.download:
                # The HTTP client has resent the request, which is counted apart.
                continue
            gap = second.time - first.time
            delay = second.origin.delay
            if gap < delay:
                yield f"{second.url}: {gap:.3f} s after {first.path}, not {delay}"
