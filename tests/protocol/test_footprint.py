"""The memory of a parsed file, and one file read by many names."""

import gc
import random
import tracemalloc

import pytest

from benchmarks.worst_cases import CASES
from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.protocol.footprint import _measured, footprint, growth_of
from scrapy_robots_rfc.protocol.robots import group_of


@pytest.mark.parametrize("name", CASES)
def test_the_footprint_covers_what_a_file_really_keeps_as_it_is_used(name):
    def use():
        robots = RobotsTxt.parse(body, case.dialect)
        growth = size = None
        for number in range(300):
            rules = robots.for_agent("BenchBot")
            rules.check(f"/{number:x}")
            if number == 100:
                _ = rules.usage("/a"), robots.sitemaps
            if growth != growth_of(robots):
                growth, size = growth_of(robots), footprint(robots)
        return robots, size

    case = CASES[name]
    body = case.body(size=30_000)
    use()  # fills the caches of modules
    tracemalloc.start()
    _robots, size = use()
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept - 20_000 <= size <= 2 * kept + 200_000


@pytest.mark.parametrize("size", [60, 500, 2000, 20_000])
@pytest.mark.parametrize(
    "rule",
    [
        "/{}",
        "{}",
        "*{}",
        "/{}*",
        "*{}*",
        "/{}$",
        "/{}*a*b*c",
        "/{} %%%%%%%%%%%%%%%%",
        "/{}/index.htm",
    ],
)
@pytest.mark.parametrize("dialect", ["rfc9309", "google"])
def test_the_quick_footprint_of_a_file_is_no_less_than_the_exact_one(
    monkeypatch, dialect, rule, size
):
    body = "User-agent:*\n" + "".join(
        f"Allow:{rule.format(f'{n:x}')}\n" for n in range(3000)
    )
    robots = RobotsTxt.parse(body[:size], dialect)
    robots.for_agent("Bot").check("/1")
    quick = footprint(robots)
    monkeypatch.setattr("scrapy_robots_rfc.protocol.footprint._estimated", _measured)
    assert footprint(robots) <= quick < 5 * footprint(robots)


def test_any_number_of_names_that_share_groups_share_one_index():
    named = "".join(f"User-agent: Bot{n}\n" for n in range(100))
    robots = RobotsTxt.parse(
        f"{named}Disallow: /named\n\nUser-agent: *\nDisallow: /others\n"
    )
    for n in [*range(200), *range(200)]:
        rules = robots.for_agent(f"Bot{n}")
        assert (rules.check("/named").allowed, group_of(rules)) == (
            (False, f"Bot{n}") if n < 100 else (True, "*")
        )
    assert robots._source.parts_made == 2


@pytest.mark.parametrize("seed", range(30))
def test_a_name_gets_the_same_rules_whichever_names_came_before(seed):
    def meaning(rules):
        return (
            group_of(rules),
            rules.crawl_delay,
            [rules.check(f"/{n}") for n in range(4)],
        )

    rng, names = random.Random(seed), ["A", "B", "C", "D", "E"]
    lines = [f"User-agent: {name}" for name in [*names[:4], "*", "a/1"]] * 2 + [
        "Sitemap: /s",
        "Crawl-delay: 1",
    ]
    lines += [f"Disallow: /{n}" for n in range(4)] + ["Crawl-delay: 2"]
    body = "\n".join(rng.choices(lines, k=14))
    shared = RobotsTxt.parse(body)
    for name in rng.sample(names, 5):
        assert meaning(shared.for_agent(name)) == meaning(
            RobotsTxt.parse(body).for_agent(name)
        ), body
