"""A restriction that a file loses as written gets one warning, and no other verdict."""

import re

import pytest

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.protocol.lint import lint, losses, signs
from scrapy_robots_rfc.reporting import log

from ..protocol.test_lint import SLIPS
from ..support import data
from ..support.crawling import Crawl, crawls, logged
from ..support.sites import PRIVATE, ROBOTS, in_turn
from ..support.spider import Follower

ALL = "User-agent: *\n"
ONE_LINE = "User-agent: * Disallow: /"
JOINED = f"{ALL}Crawl-delay: 0\nUser-agent: Other\nAllow: /private/a\n\n{PRIVATE}"
CLOSED_LAST = f"{PRIVATE}User-agent: Bad\nDisallow: /\n"


def loss_in(text, agent="TestBot/1.0", delays=True, purposes=()):
    robots = RobotsTxt.parse(text)
    return losses.first_loss(
        robots, agent, "www.example.com", delays=delays, purposes=purposes
    )


def warnings(caplog):
    return [line for line in logged(caplog, "WARNING") if "robots lint" in line]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (ONE_LINE, 1),
        ("User-agent: TestBot Crawl-delay: 5", 1),
        ("User-agent: A\nDisallow: / User-agent: *\nDisallow: /a", 3),
        ("Disallow: /a\nUser-agent: *\nDisallow: /b", 1),
        ("Disallow: /", 1),
        (f"Crawl-delay: 5\n{PRIVATE}Crawl-delay: 1", 1),
        ("Request-rate: 1/5\nUser-agent: TestBot\nDisallow: /a", 1),
        (JOINED, 7),
        (f"{ALL}\nUser-agent: Other\nAllow: /*.html$\n{ALL}Disallow: /", 6),
        (f"{ALL}\nUser-agent: Other\nAllow: /*a*a\n{ALL}Disallow: /aa", 6),
        (f"{PRIVATE}\n# User-agent: Other\nAllow: /private/a", 2),
        (f"{ALL}Allow: /\nUser-agent: A\nDisallow: /a\n{ALL}Disallow: /", 6),
        (f"{PRIVATE}Allow: /private*", 2),
        (f"{PRIVATE}User-agent: TestBot", 2),
        (f"{CLOSED_LAST}\nCrawl-delay: 5", 6),
        *[
            (f"User-agent: A\nDisallow: /b\n{line}\nDisallow: /a", 4)
            for line in (
                "User_agent: *",
                "User\u2011agent: *",
                "Agent: TestBot",
                "User-agent: all",
                "User-agent: : *",
                "User-agent: *bot",
                "User-agent: Test*",
                "User-agent: T\u0435stBot",
                "User-agent: B, TestBot",
            )
        ],
        ("User-agent: A\nTestBot\nDisallow: /a", 3),
        *[
            (f"{ALL}Disallow: /other\n{line}", 3)
            for line in (
                "Desallow: /a",
                "Deny: /a",
                "Disallow=/a",
                "Disallow\uff1a/a",
                "Dis\xadallow: /a",
                "- Disallow: /a",
                "/a",
                "# the cartDisallow: /a",
                "# note\u2028Disallow: /a",
                "Sitemap: https://example.com/s.xml Disallow: /a",
                "Disallow: a",
                "Disallow: ?a=",
                'Disallow: "/a"',
                "Disallow: https://example.com/a",
                "Disallow: /www.example.com/a",
                "Disallow: /other, /a",
                "Disallow: /./a",
                "Disallow: /a/.*",
                "Disallow: /a - keep out",
                "Disallow: /a\u200bb",
                "Disallow: /\u0430dmin",
                "Disallow: /??????/",
                "Crawl-delay: ten seconds",
                "Delay: 5",
            )
        ],
        ("<html><p>User-agent: *<br>Disallow: /a</p></html>", 1),
        ("{\\rtf1\n\\f0 User-agent: *\\\nDisallow: /a}", 3),
        pytest.param(
            ALL + "Disallow: /b\n" * 50_000 + "Disallow: a", 50_002, id="long"
        ),
    ],
)
def test_a_lost_restriction_is_found_on_its_line(text, number):
    assert loss_in(text).line_number == number
    assert lint(text.encode(), 4_000_000)


@pytest.mark.parametrize(
    "text",
    [
        "",
        PRIVATE,
        # The line is read in spite of its fault.
        "User agent: *\nDisalow /a\nDisallow:\xa0/b",
        f"{ALL}Disallow: /a#b",
        # It is not meant for this crawler, or for this host.
        "User-agent: Other Disallow: /",
        f"{PRIVATE}User-agent: Other\nDisallow: a\nCrawl-delay: ten",
        f"{ONE_LINE}\nUser-agent: TestBot\nDisallow: /a",
        "User-agent: A, B\nUser-agent: Google*\nDisallow: /",
        f"{ALL}Disallow: https://shop.example.com/a",
        f"{PRIVATE}User-agent: Other",
        # It restricts nothing.
        f"Allow: /\nDisallow:\nCrawl-delay: 0\n{PRIVATE}",
        f"{ALL}Noindex: /a\nAllow: b\nSitemap: /s.xml\nCrawl-delay:\nCrawl-delay: none",
        f"{ALL}Nofollow: /a\nhttps://example.com/sitemap.xml",
        f"{ALL}\nUser-agent: Other\nAllow: /",
        f"{ALL}Crawl-delay: 1\nUser-agent: Other\nDisallow: /",
        f"User-agent: Other\nCrawl-delay: 1\n{PRIVATE}Allow: /private/a",
        f"{ALL}Allow: /a\nDisallow: /a*",
        "<html><script>a = {disallow: true}</script>",
        f"<pre>\n{PRIVATE}# Disallow: /a\n<!-- Disallow: /b -->",
        # A sound line says as much.
        f"Disallow: /private/a\n{PRIVATE}Disallow: private",
        f"Crawl-delay: 5\n{PRIVATE}Crawl-delay: 5\nCrawl-delay: five",
        f"Crawl-delay: 5\n{ALL}Disallow: /",
    ],
)
def test_a_harmless_finding_is_no_loss(text):
    assert loss_in(text) is None


def test_a_lost_delay_matters_only_to_a_crawl_that_obeys_delays():
    assert loss_in(f"Crawl-delay: 5\n{PRIVATE}", delays=False) is None


def test_each_of_a_crawlers_names_counts():
    text = "User-agent: Other, Family\nDisallow: /"
    assert loss_in(text, "TestBot,Family").line_number == 2


@pytest.mark.parametrize(
    "text",
    [
        f"{ALL}Content-Signal: ai-train=false",
        f"{ALL}Content-Signal: ai_train=no",
        f"{ALL}Content-Usage: train-ai=no",
        f"{ALL}ai-train: no",
        f"Content-Usage: train-ai=n\n{PRIVATE}",
        f"{CLOSED_LAST}Content-Signal: ai-train=no",
    ],
)
def test_a_lost_signal_matters_only_to_a_crawl_with_its_purpose(text):
    assert loss_in(text, purposes={"ai-train"})
    assert loss_in(text, purposes={"search"}) is None
    assert loss_in(text) is None


def test_a_sound_signal_is_no_loss():
    assert loss_in(f"{ALL}Content-Signal: ai-train=no", purposes={"ai-train"}) is None


def test_the_quick_look_passes_over_no_slip_that_loses_a_rule(monkeypatch):
    lines = [line for slips in SLIPS.values() for line in slips]
    texts = [f"{ALL}{line}\nDisallow: /z\n" for line in lines]
    quick = list(map(loss_in, texts))
    monkeypatch.setattr(signs, "_ODD_LINE", re.compile(r"\n(?=.)"))
    monkeypatch.setattr(signs.Signs, "of_grouping", lambda self: True)
    assert list(map(loss_in, texts)) == quick


def test_a_plain_file_is_not_read_a_second_time(monkeypatch):
    monkeypatch.delattr(losses, "_Reading")
    monkeypatch.delattr(losses, "repaired")
    text = (
        f"# See https://example.com\n{PRIVATE}Allow: /\nDisallow: /*.pdf$ # old\n\n"
        "User-agent: Bad/1.0\nCrawl-delay: 5\nDisallow: /\nSitemap: https://h/s.xml"
    )
    assert loss_in(text) is None


@pytest.mark.parametrize(("length", "most"), [(1, 200), (5000, 7)])
def test_only_so_much_of_a_file_full_of_faults_is_checked(monkeypatch, length, most):
    def spy(*arguments, original=losses.repaired, **options):
        checked.append(arguments)
        return original(*arguments, **options)

    checked = []
    monkeypatch.setattr(losses, "repaired", spy)
    assert loss_in(ALL + f"Disallow: {'a' * length}\n" * 500).line_number == 2
    assert len(checked) == most


def test_only_so_many_urls_are_judged():
    covered = "".join(f"Disallow: /private/{n}\n" for n in range(199))
    assert loss_in(f"{covered}Disallow: /a\n{PRIVATE}")
    assert loss_in(f"{covered}Disallow: /private\nDisallow: /a\n{PRIVATE}") is None


@pytest.mark.slow
def test_few_real_files_lose_a_rule_and_lint_explains_each():
    losing = [body for body in data.real_files() if loss_in(body)]
    assert 0 < len(losing) < len(data.real_files()) / 30
    assert all(lint(body, 512_000) for body in losing)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ONE_LINE, f"line 1 ({ONE_LINE}) seems meant"),
        (f"Disallow: /private\n{ALL}Disallow: /b", "line 1 (Disallow: /private)"),
        (f"Crawl-delay: 200\n{ALL}Disallow: /b", "line 1 (Crawl-delay: 200)"),
        (JOINED, "is undone by the Allow on line 4"),
    ],
)
@crawls
async def test_a_crawl_keeps_the_verdict_and_warns_once(serve, caplog, text, cause):
    site, sound = serve(text), serve(f"{PRIVATE}Disalow: /b\nSitemap: /s.xml")
    await Crawl([*site.urls("/private/a", "/a"), sound.url])
    assert sorted(site.pages) == ["/a", "/private/a"]
    (warning,) = logged(caplog, "WARNING")
    assert cause in warning
    assert warning.endswith(f"scrapy robots lint {site.url}{ROBOTS}")


class OneMore(Follower):
    def parse(self, response):
        if response.url.endswith("/first"):
            yield response.follow("/second")


@crawls
async def test_a_file_that_is_fetched_again_gets_no_second_warning(
    serve, caplog, a_day_later
):
    site = serve(in_turn(ONE_LINE, f"\n{ONE_LINE}"), {"/first": a_day_later("page")})
    await Crawl(site.urls("/first"), OneMore)
    assert site.paths == [ROBOTS, "/first", ROBOTS, "/second"]
    assert len(warnings(caplog)) == 1


@crawls
async def test_a_stored_file_gets_its_warning_unless_the_site_has_mended_it(
    serve, caplog, tmp_path
):
    site = serve(in_turn(ONE_LINE, PRIVATE))
    store = {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/robots.sqlite"}
    await Crawl(site.urls("/a"), **store)
    caplog.clear()
    await Crawl(site.urls("/b", "/c"), **store)
    assert (site.fetches, len(warnings(caplog))) == (1, 1)

    caplog.clear()
    await Crawl(site.urls("/d"), ROBOTS_RFC_CACHE_TTL=0.001, **store)
    assert site.fetches > 1
    assert warnings(caplog) == []


@crawls
async def test_sites_past_the_cap_are_only_counted(serve, caplog, monkeypatch):
    monkeypatch.setattr(log, "MAX_SITES", 2)
    await Crawl([serve(ONE_LINE).url for _ in range(3)])
    assert len(warnings(caplog)) == 2
    assert "3 sites had a robots.txt that loses rules" in caplog.text


@crawls
async def test_the_sites_line_stays_short_and_printable(serve, caplog):
    await Crawl([serve(f"{ALL}Disallow: a%s\x1b[2J{'b' * 5000}").url])
    (warning,) = warnings(caplog)
    assert "(Disallow: a%s\\x1b[2Jb" in warning
    assert len(warning) < 600
