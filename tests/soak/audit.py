"""What went wrong, by the servers' logs. Each count comes as the list of its cases."""

from collections import Counter, defaultdict
from itertools import pairwise

from .server import ROBOTS_PATHS


def audit(world, log):
    hits = Counter(hit.origin.pages[hit.path] for hit in log if hit.path not in ROBOTS_PATHS)
    needed = {page: len(page.failures) + 1 for page in world.pages if page.allowed}
    lost = [page for page in needed if hits[page] < needed[page]]
    # The files of a lost page are no loss of their own.
    offered = {link for page in needed.keys() - lost for link in page.links}
    sendings = Counter((hit.download, hit.origin.url + hit.path) for hit in log)
    return {
        "forbidden fetches": [page.url for page in hits if not page.allowed],
        "lost pages": [page.url for page in lost if not page.is_file],
        "lost files": [page.url for page in lost if page.is_file and page in offered],
        "repeats": [page.url for page in needed if hits[page] > needed[page]],
        "short gaps": list(_short_gaps(log)),
        "resent by the HTTP client": [url for (_, url), times in sendings.items() if times > 1],
    }


def _short_gaps(log):
    by_host = defaultdict(list)
    for hit in log:
        by_host[hit.origin.host].append(hit)
    for hits in by_host.values():
        for first, second in pairwise(hits):
            # Between two requests for robots.txt, the delay may not be known yet.
            known = first.path not in ROBOTS_PATHS or second.path not in ROBOTS_PATHS
            resent = first.download == second.download
            if known and not resent and (gap := second.time - first.time) < second.origin.delay:
                yield f"{second.origin.url}{second.path}: {gap:.3f} s after {first.path}, not {second.origin.delay}"
