"""What went wrong, by the servers' logs. Each count comes as the list of its cases."""

from collections import Counter, defaultdict
from itertools import pairwise

from .server import ROBOTS_PATHS
from .world import DEAD, LONG_OUTAGES

ON_ITS_WAY = 1  # seconds after a refusal in which a request may have been sent before the crawler saw it


def audit(world, log, failures, heard):
    """``failures`` has the URLs that the spider saw fail, each with the circumstances.

    ``heard`` has the downloads whose Retry-After reached the crawler. A stop calls off some that were answered.
    """
    asked = [hit for hit in log if hit.path not in ROBOTS_PATHS]
    hits = Counter(
        hit.origin.pages[hit.path] for hit in asked if hit.retry_after is None
    )
    needed = {page: len(page.failures) + 1 for page in world.pages if page.allowed}
    missing = {page for page in needed if hits[page] < needed[page]}
    given_up = {page for page in missing if _may_fail(page, failures.get(page.url, ()))}
    lost = missing - given_up
    # The files of a lost page are no loss of their own.
    offered = {
        link
        for page in needed.keys() - missing
        for link in [*page.links, page.redirect]
        if link
    }
    of_dead_sites = [
        page for page in offered.union(world.starts) if page.origin.kind in DEAD
    ]
    lost.update(page for page in of_dead_sites if page.url not in failures)
    sendings = Counter((hit.download, hit.origin.url + hit.path) for hit in log)
    return {
        "forbidden fetches": [
            hit.origin.url + hit.path
            for hit in asked
            if not hit.origin.pages[hit.path].allowed
        ],
        "lost pages": [page.url for page in lost if not page.is_file],
        "lost files": [page.url for page in lost if page.is_file and page in offered],
        "repeats": [page.url for page in needed if hits[page] > needed[page]],
        "short gaps": list(_short_gaps(log)),
        "early requests": list(_early_requests(log, heard)),
        "given up, having no queue to wait in": [page.url for page in given_up],
        "resent by the HTTP client": [
            url for (_, url), times in sendings.items() if times > 1
        ],
    }


def _may_fail(page, circumstances):
    """docs/waiting.md states these two limits."""
    if page.is_file:
        return "stopping" in circumstances
    return page.origin.kind in LONG_OUTAGES and "other queue" in circumstances


def _early_requests(log, heard):
    refusals = defaultdict(list)  # by host
    for hit in log:
        host = hit.origin.host
        refusals[host] = [
            refusal
            for refusal in refusals[host]
            if hit.time < refusal.time + refusal.retry_after
        ]
        if early := [
            refusal
            for refusal in refusals[host]
            if hit.time > refusal.time + ON_ITS_WAY
        ]:
            yield f"{hit.origin.url}{hit.path}: {hit.time - early[0].time:.3f} s after a Retry-After"
        if hit.retry_after and hit.download in heard:
            refusals[host].append(hit)


def _short_gaps(log):
    by_host = defaultdict(list)
    for hit in log:
        by_host[hit.origin.host].append(hit)
    for hits in by_host.values():
        for first, second in pairwise(hits):
            # Between two requests for robots.txt, the delay may not be known yet.
            known = first.path not in ROBOTS_PATHS or second.path not in ROBOTS_PATHS
            resent = first.download == second.download
            if (
                known
                and not resent
                and (gap := second.time - first.time) < second.origin.delay
            ):
                yield f"{second.origin.url}{second.path}: {gap:.3f} s after {first.path}, not {second.origin.delay}"
