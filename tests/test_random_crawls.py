"""Several origins with random delays, outages, redirects and rules."""

import random
from collections import Counter

import pytest

from .support.crawling import Crawl, crawls
from .support.sites import ROBOTS, hang_up, in_turn, redirect, slowly, smallest_gap

FOLDERS = ["/a", "/b", "/c", "/d"]


def random_site(serve, rng):
    closed, delay = (
        rng.sample(FOLDERS, rng.randint(0, 3)),
        rng.choice([0, 0, 0.02, 0.05]),
    )
    body = f"User-agent: *\nCrawl-delay: {delay}\n" + "".join(
        f"Disallow: {folder}/\n" for folder in closed
    )
    kind = rng.choice(["plain", "plain", "slow", "shaky", "moved", "missing", "dead"])
    robots = {
        "plain": body,
        "slow": slowly(0.3, body),
        "shaky": in_turn(rng.choice([503, 429, hang_up]), body),
        "moved": redirect("/rules"),
        "missing": 404,
        "dead": 500,
    }[kind]
    site = serve(robots, {"/rules": body})
    site.closed = {"missing": [], "dead": FOLDERS}.get(kind, closed)
    site.delay = 0 if kind in ("missing", "dead") else delay
    return site


@pytest.mark.parametrize("seed", range(8))
@crawls
async def test_nothing_forbidden_is_fetched_and_each_request_ends_exactly_once(
    serve, seed
):
    rng = random.Random(seed)
    sites = [random_site(serve, rng) for _ in range(5)]
    requests, expected, ends = [], {site: Counter() for site in sites}, {}
    for number in range(80):
        hops = [
            (rng.choice(sites), f"{rng.choice(FOLDERS)}/{number}-{n}")
            for n in range(rng.choice([1, 1, 2, 3]))
        ]
        ends[number] = "callback"
        for (site, path), following in zip(hops, [*hops[1:], None], strict=True):
            if path[:2] in site.closed:
                ends[number] = "errback"
                break
            route, retried = (
                redirect(following[0].url + following[1]) if following else "page",
                rng.random() < 0.05,
            )
            site.routes[path] = in_turn(502, route) if retried else route
            expected[site][path] = 1 + retried
        requests.append(
            {
                "url": hops[0][0].url + hops[0][1],
                "meta": {"n": number},
                "priority": rng.randint(-2, 2),
            }
        )

    crawl = await Crawl(
        requests,
        RETRY_TIMES=5,
        CONCURRENT_REQUESTS=rng.choice([2, 8, 32]),
        ROBOTS_RFC_HOLD_TIMEOUT=0.6,
        ROBOTS_RFC_MAX_HELD=rng.choice([0, 5, 10_000]),
        ROBOTS_RFC_CACHE_TTL=rng.choice([0.5, 86_400]),
    )

    outcomes = [(response.meta["n"], "callback") for response in crawl.spider.responses]
    outcomes += [
        (failure.request.meta["n"], "errback") for failure in crawl.spider.failures
    ]
    assert sorted(outcomes) == sorted(ends.items())
    for site in sites:
        assert (
            Counter(path for path in site.paths if path not in (ROBOTS, "/rules"))
            == expected[site]
        )
        # The first redirect comes before the delay is known.
        site.log = site.log[site.paths.count("/rules") > 0 :]
        assert len(site.log) < 2 or smallest_gap(site) >= site.delay
