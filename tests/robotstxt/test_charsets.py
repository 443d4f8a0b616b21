"""A robots.txt that is not UTF-8 is read in the charset that its server declares."""

import json
from urllib.parse import quote

import pytest

from ..support.crawling import Crawl, crawls, scrapy
from ..support.sites import CYRILLIC, ROBOTS, reply


@pytest.mark.parametrize(
    ("word", "saved_as", "declared"),
    [
        ("каталог", "cp1251", "windows-1251"),
        ("каталог", "koi8-r", '"KOI8-R"'),
        ("каталог", "cp1251", "'cp1251'"),
        ("表示", "iso2022_jp", "ISO-2022-JP"),
        ("表示", "cp932", "Shift_JIS"),  # its second byte is a backslash
        ("目录/图片", "gbk", "gb2312"),
        ("каталог", "utf-8", "iso-8859-1"),  # a server's default, whatever the file
        ("каталог", "utf-16", "windows-1251"),
        *[
            ("café", "cp1252", declared)
            for declared in ("utf-8", "utf-16", "nonsense", "zlib", "cp037", "")
        ],
    ],
)
@crawls
async def test_a_rule_blocks_its_page_and_is_quoted_as_written(
    serve, tmp_path, word, saved_as, declared
):
    body = f"User-agent: *\nDisallow: /{word}/".encode(saved_as)
    site = serve(reply(body, Content_Type=f"text/plain; charset={declared}"))
    await Crawl(site.urls(f"/{word}/1", "/a"), ROBOTS_RFC_REPORT=tmp_path / "r.jsonl")
    assert site.paths == [ROBOTS, "/a"]
    assert (
        json.loads((tmp_path / "r.jsonl").read_text())["line_text"]
        == f"Disallow: /{word}/"
    )


@crawls
async def test_the_report_mentions_a_guess_that_bears_on_a_rule(serve, tmp_path):
    sites = [
        serve(f"User-agent: *\nDisallow: /a{text}".encode("cp1252"))
        for text in ("é", " # é")
    ]
    await Crawl(
        [site.url for site in [*sites, serve(CYRILLIC)]],
        ROBOTS_RFC_REPORT=tmp_path / "r.html",
    )
    (row,) = (
        line
        for line in (tmp_path / "r.html").read_text("utf-8").splitlines()
        if "Windows-1252" in line
    )
    assert f">{sites[0].url}<" in row


@pytest.mark.parametrize(("dialect", "fetched"), [("rfc9309", 0), ("google", 1)])
@crawls
async def test_the_raw_bytes_match_too_and_for_google_only_they(
    serve, dialect, fetched
):
    site = serve(CYRILLIC)
    await Crawl(
        site.urls("/каталог/", quote("/каталог/", encoding="cp1251")),
        ROBOTS_RFC_DIALECT=dialect,
    )
    assert site.pages == [quote("/каталог/")] * fetched


@crawls
async def test_the_http_cache_and_the_archive_keep_the_charset(serve, tmp_path):
    site, archive = serve(CYRILLIC), tmp_path / "archive.db"
    for _ in range(2):
        cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
        await Crawl(site.urls("/каталог/1"), ROBOTS_RFC_ARCHIVE=archive, **cache)
    assert site.paths == [ROBOTS]
    past = ["--at", "2200-01-01", "-s", f"ROBOTS_RFC_ARCHIVE={archive}"]
    assert (
        scrapy(
            "robots", "check", *past, f"{site.url}/каталог/1", cwd=tmp_path
        ).returncode
        == 1
    )
