"""``scrapy robots filter``."""

import csv
import gzip
import io
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter

from scrapy_robots_rfc.commands import feed_file
from scrapy_robots_rfc.commands.errors import BadInput
from scrapy_robots_rfc.commands.feed_file import open_feed
from scrapy_robots_rfc.commands.feed_rows import rows_of

from ..support import processes
from ..support.crawling import Crawl, crawls
from ..support.sites import PRIVATE, ROBOTS, TDMREP, hang, reserving

A = "https://example.com/a"
B = "https://example.com/b,c"
TEXT = 'Café "au lait",\r\nurl\n\thttps://example.com/quoted\u2028'


def exported(exporter, items, **options):
    file = io.BytesIO()
    exporter = exporter(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    return file.getvalue()


@pytest.fixture
def run(project, tmp_path):
    """Runs the command with its output in a file, and returns those bytes too."""
    project()

    def run_filter(*arguments, output="kept", mode="wb", **options):
        with (tmp_path / output).open(mode) as out, (tmp_path / "err").open("w") as err:
            process = processes.start(
                "scrapy",
                *("robots", "filter", *arguments),
                cwd=tmp_path,
                stdout=out,
                stderr=err,
                **options,
            )
        code = process.wait(processes.PATIENCE)
        return code, (tmp_path / output).read_bytes(), (tmp_path / "err").read_text()

    return run_filter


@pytest.mark.parametrize(
    ("name", "exporter", "options"),
    [
        ("items.jsonl", JsonLinesItemExporter, {"encoding": "utf-8"}),
        ("items.jl.gz", JsonLinesItemExporter, {}),
        ("items.csv", CsvItemExporter, {"encoding": "utf-8-sig"}),
        ("items.csv.gz", CsvItemExporter, {"encoding": "utf-16"}),
        ("items.tsv", CsvItemExporter, {"delimiter": "\t"}),
    ],
)
def test_the_allowed_rows_come_out_byte_for_byte_and_in_order(
    run, serve, tmp_path, name, exporter, options
):
    slow, site = serve(PRIVATE), serve(404)
    urls = [*slow.urls("/private", "/a"), site.url, *slow.urls("/private/2", "/b")]
    items = [{"text": TEXT, "url": url, "price": 1.50} for url in urls]
    feed = exported(exporter, items, **options)
    if name.endswith(".gz"):
        feed = gzip.compress(feed)
    (tmp_path / name).write_bytes(feed)

    code, kept, messages = run(name)
    allowed = [item for item in items if "/private" not in item["url"]]
    assert (code, kept) == (0, exported(exporter, allowed, **options))
    assert "kept 3 of 5 rows. Dropped: 2 blocked, 0 of unreachable" in messages
    assert "a page's own tags and headers were not seen" in messages
    assert (slow.paths, site.paths) == ([ROBOTS], [ROBOTS])
    assert (tmp_path / name).read_bytes() == feed


def test_rows_in_doubt_are_dropped_with_their_reasons_and_counted_apart(
    run, serve, tmp_path
):
    site = serve(
        PRIVATE + "User-agent: GPTBot\nDisallow: /news", {TDMREP: reserving("/b")}
    )
    down, refusing = serve(503), serve(403, {TDMREP: 403})
    secret = site.url.replace("//", "//me:secret@") + "/private?token=secret"
    urls = [secret, *site.urls("/news", "/books", "/a"), down.url, refusing.url, "/a"]
    lines = [json.dumps({"link": url}) for url in urls] + ['{"link": "htt']
    (tmp_path / "items.jsonl").write_text("\n".join(lines))
    code, kept, messages = run(
        *("items.jsonl", "--column", "link", "--dropped", "dropped.jsonl"),
        *("-sROBOTS_RFC_PURPOSES=ai-train", "-sROBOTS_RFC_UNREACHABLE=allow"),
    )
    assert (code, kept.decode().splitlines()) == (2, [lines[3], lines[5]])
    dropped = [json.loads(line) for line in (tmp_path / "dropped.jsonl").open()]
    assert [
        (row["feed_line"], row["reason"], row["line_number"]) for row in dropped
    ] == [
        (1, "rule", 2),
        (2, "usage", 4),
        (3, "usage", 0),
        (5, "unreachable", 0),
        (7, "no_url", 0),
        (8, "no_url", 0),
    ]
    assert all(row["row"] == lines[row["feed_line"] - 1] for row in dropped[1:])
    assert "GPTBot" in dropped[1]["explanation"]
    assert "secret" not in json.dumps(dropped) + messages
    for message in (
        "3 blocked, 1 of unreachable sites, 2 without a usable URL",
        "line 8 is dropped: it is not JSON",
        "was refused (HTTP 403)",
        "checked as TestBot, for ai-train",
    ):
        assert message in messages


@crawls
async def test_it_asks_the_site_and_not_the_store(run, serve, tmp_path):
    site, store = serve(404), f"sqlite:///{tmp_path}/store.db"
    await Crawl([site.url], ROBOTS_RFC_STORE=store)
    site.routes[ROBOTS] = "User-agent: *\nDisallow: /"
    (tmp_path / "items.csv").write_text(f"url\n{site.url}\n")
    assert run("items.csv", f"-sROBOTS_RFC_STORE={store}")[:2] == (0, b"url\n")


def test_a_pipe_is_read_and_dropped_rows_can_be_a_safe_table(project, serve, tmp_path):
    site = serve(PRIVATE)
    feed = f"title,url\n=1+1,{site.url}/private\n" + "no,url here\n" * 30
    done = project()("filter", "-", "--dropped", "d.csv.gz", stdin=feed.encode())
    with gzip.open(tmp_path / "d.csv.gz", "rt") as file:
        first, *others = csv.DictReader(file)
    assert (first["row"], len(others)) == (f"'=1+1,{site.url}/private", 30)
    assert (done.stdout, done.stderr.count("is dropped")) == ("title,url\n", 10)


@pytest.mark.parametrize(
    ("arguments", "output", "message"),
    [
        (["--dropped", "link.jsonl"], "kept", "--dropped names the feed itself"),
        ([], "items.jsonl", "standard output goes to the feed itself"),
        (["--dropped", "-"], "kept", "--dropped needs a file"),
        (["--dropped", "archive.db"], "kept", "would replace the database"),
        (["--dropped", "kept"], "kept", "that the kept rows go to"),
        (["--dropped", "no/such.jsonl"], "kept", "cannot write no/such.jsonl"),
    ],
)
def test_no_output_may_be_the_feed(run, tmp_path, arguments, output, message):
    feed = tmp_path / "items.jsonl"
    feed.write_text("{}\n")
    (tmp_path / "link.jsonl").symlink_to(feed)
    (tmp_path / "archive.db").write_bytes(b"SQLite format 3\0")
    code, _, messages = run("items.jsonl", *arguments, output=output, mode="ab")
    assert (code, message in messages, feed.read_text()) == (2, True, "{}\n")


def test_a_feed_that_breaks_off_gives_its_whole_rows_and_says_so(run, serve, tmp_path):
    site = serve()
    feed = exported(
        JsonLinesItemExporter, [{"url": url} for url in site.numbered(3000)]
    )
    (tmp_path / "items.gz").write_bytes(gzip.compress(feed)[:-200])
    code, kept, messages = run("items.gz")
    count = kept.count(b"\n")
    assert (code, feed.startswith(kept), kept[-1:], count > 2000) == (
        2,
        True,
        b"\n",
        True,
    )
    assert f"past line {count}" in messages
    assert f"covers only {count:,} rows" in messages


def test_a_stop_says_that_the_output_is_not_whole(project, serve, tmp_path):
    project()
    site = serve(hang)
    (tmp_path / "items.csv").write_text(f"url\n{site.url}\n")
    with (tmp_path / "out").open("w") as out:
        process = processes.start(
            "scrapy",
            "robots",
            "filter",
            "items.csv",
            cwd=tmp_path,
            stdout=out,
            stderr=out,
        )
    processes.block_until(lambda: site.log, process)
    process.send_signal(signal.SIGINT)
    assert process.wait(processes.PATIENCE) == 2
    assert "stopped. The output covers only 0 rows" in (tmp_path / "out").read_text()


def test_on_a_terminal_a_rows_control_characters_are_escaped(project, serve, tmp_path):
    project()
    (tmp_path / "items.csv").write_text(f"url,text\n{serve().url},\x1b[2J\n")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "scrapy", "robots", "filter", "items.csv"]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 10_000)
    os.close(screen)
    assert (b"\x1b" in shown, rb"\x1b[2J" in shown) == (False, True)
    assert shown.startswith(b"\rChecked: 0 rows")


@pytest.mark.slow
def test_rows_that_wait_for_their_site_are_not_in_memory(project, serve, tmp_path):
    """The feed has 300 MB. A terminal on standard error gets a count."""
    project()
    site = serve()
    row = json.dumps({"url": site.url, "text": "x" * 1_000_000}).encode() + b"\n"
    (tmp_path / "items.gz").write_bytes(gzip.compress(row, 1) * 300)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "scrapy", "robots", "filter", "items.gz"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        for _ in range(299):
            assert process.stdout.read(len(row)) == row
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert process.stdout.read() == row
    os.close(terminal)
    assert int(status.split("VmHWM:")[1].split()[0]) < 200_000
    assert b" rows [" in os.read(screen, 10_000)
    os.close(screen)


# How a feed is read needs no crawl.


def read(tmp_path, content, name="items.csv", encoding=None, column="url"):
    """Return each row's URL or problem, and its own bytes."""
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with open_feed(str(path), encoding) as feed:
        return [
            (row.problem or row.url, feed.read(row.place))
            for row in rows_of(feed, column)
            if not row.is_header
        ]


@pytest.mark.parametrize(
    "content",
    [
        f'url\n{A}\n"{B}"',
        f"\n\ufeffURL;n\r\n{A};1,5\r\n;\r\n\r\n{B};2\r\n",
        f'n, url\r1, {A} \r2, "{B}"\r',
        f'n\turl\n12" pizza\t{A}\n"Dune" review\t{B}\n',
        f'url,n\n{A},1\nn,url\n2,"{B}"\n',
        f'url,n,referer\n{A},1,{A}\nreferer,url\n{A},"{B}"\n',
        f"sep=;\nMy export\n\nurl;n\n{A};1\n{B};2\n",
        f'url,n,m\n{A}\n"{B}",\0,,\n',
        f'n\turl\n"12" pizza"\t{A}\n"Dune" 12"\t{B}\n',
        f'url\tn\n{A}\t"Big pizza\n\n{B}\t"Dune" review\n',
        f'"Size (kB; packed)","url"\r\n1,{A}\r\n2,"{B}"\r\n',
        f'Size in ",url\n"12" pizza",{A}\n14","{B}"\n',
        f'"Size; or weight",url,Owner\'s name\n1,{A},x\n2,"{B}",y\n',
        f"url\tn\r\n{A}\té\r\n{B}\t😀\r\n".encode("utf-16-be"),
        f'{{"url": "{A}"}}\r\n\r\n\ufeff{{"url": ["{B}"], "n": NaN}}',
    ],
)
def test_a_feed_as_people_save_it_gives_the_same_urls(tmp_path, content):
    assert [url for url, _ in read(tmp_path, content)] == [A, B]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
)
@pytest.mark.parametrize("named", [None, "cp1251"])
def test_a_byte_order_mark_says_the_encoding(tmp_path, encoding, named):
    rows = [f"{A}/é\t😀\r\n", f"{B}\tя\r\n"]
    content = "".join(["\ufeffurl\tn\r\n", *rows]).encode(encoding)
    assert read(tmp_path, content, encoding=named) == [
        (f"{A}/é", rows[0].encode(encoding)),
        (B, rows[1].encode(encoding)),
    ]
    with open_feed(str(tmp_path / "items.csv"), named) as feed:
        assert feed.byte_order_mark == "\ufeff".encode(encoding)
        *_, last = rows_of(feed, "url")
        assert feed.text_at(last.place) == f"{B}\tя"


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "url,n\n", A + "/{},x\n"),
        ("a.csv", "url,n\n", A + '/é,"x\n{}"\n'),
        ("a.jl", "", '{{"url": "' + A + '/{}"}}\n'),
    ],
)
def test_a_row_that_is_not_unicode_needs_the_encoding(tmp_path, name, header, row):
    content = (header + row.format("é")).encode("cp1252")
    ((problem, _),) = read(tmp_path, content, name)
    assert problem.startswith("it is not UTF-8. Name the encoding with --encoding")
    assert read(tmp_path, content, name, encoding="cp1252") == [
        (f"{A}/é", row.format("é").encode("cp1252"))
    ]


def test_an_encoding_whose_rows_cannot_be_copied_is_refused(tmp_path):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        read(tmp_path, f"url\n{A}", encoding="iso2022_jp")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (f"{A},one; two\n{A}/2,three\n", "1"),
        (f"My export, May\n\nlink;n;m\n{A};1,5;x\n{A}/2;2,5;y\n", "1"),
        (f"My export,\n,\nn,link\n1,{A}\n2,{A}/2\n", "2"),
        (f'12" pizza\t{A}\n14" pizza\t{A}/2\n', "2"),
    ],
)
def test_the_rows_of_a_numbered_column_show_the_separator(tmp_path, content, column):
    rows = read(tmp_path, content, column=column)
    assert [url for url, _ in rows] == [A, f"{A}/2"]


@pytest.mark.parametrize("header", ["", "n;link\n"])
def test_a_column_can_be_given_by_its_number(tmp_path, header):
    rows = read(tmp_path, f"{header}1;{A}\n{header}2;{A}/2\n", column="2")
    assert [url for url, _ in rows] == [A, f"{A}/2"]


@pytest.mark.parametrize(
    ("name", "row", "problem"),
    [
        ("a.csv", f"1,{B}\n", "it has 3 cells, not 2"),
        ("a.csv", "1\n", "it has 1 cell, not 2"),
        ("a.csv", "1,\n", "its URL is empty"),
        ("a.csv", f'1,"{A} {A}"\n', "more than one URL"),
        (
            "a.csv",
            f'"open,{A}\n2,"{B}"\n',
            "a quote is not closed, so it runs on to line 3",
        ),
        ("a.csv", f'1,"{A},{A}"\n', "more than one URL"),
        ("a.csv", "url,\n", "its URL is empty"),
        ("a.csv", '"some, long\nten,url\n', "breaks off at a header, on line 3"),
        ("a.csv", f"1,{A}n,url\n", "breaks off at a header, on line 2"),
        ("a.jl", "[1]\n", "not a JSON object"),
        ("a.jl", '{"link": 1}\n', "no key 'url'. Give --column one of its keys: link"),
        ("a.jl", f'{{"url": ["{A}", "{B}"]}}\n', "is not one URL"),
        ("a.jl", '{"url": null}\n', "is not one URL"),
        ("a.jl", '{"a":' * 100_000 + "\n", "it is not JSON"),
    ],
    ids=range(14),
)
def test_a_bad_row_costs_no_other(tmp_path, name, row, problem):
    first, last = "n,url\n", f"3,{A}\n"
    if name == "a.jl":
        first = last = f'{{"url": "{A}"}}\n'
    *_, (found, content), (url, _) = read(tmp_path, first + row + last, name)
    assert (problem in found, content, url) == (True, row.encode(), A), found


def test_a_comma_separates_nothing_in_a_tsv_feed_of_one_column(tmp_path):
    assert read(tmp_path, f"url\n{B}\n", "items.tsv")[0][0] == B


def test_a_last_row_that_was_cut_in_its_url_is_not_trusted(tmp_path):
    assert read(tmp_path, f"url,n\n{A}")[0][0] == "it has 1 cell, not 2"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'[\n{{"url": "{A}"}}\n]', "is one JSON list"),
        ("<?xml version='1.0'?>", "is XML"),
        (b"PK\3\4", "is a ZIP file"),
        (f"Größe,url\n1,{A}".encode("cp1252"), "line 1 is not UTF-8.*--encoding"),
        (f"url\n{A}".encode("utf-16")[:-1], "is not UTF-16.*--encoding"),
        (f"link,n\n{A},1", "no column 'url'.*line 1: link,n"),
        (f"Size (kB; packed),url\n1,{A}", "read as .* each name in quotes"),
        (f'"a; b",url,My "own" name\n1,{A},x', "read as .* each name in quotes"),
        (f"url,URL\n{A},{A}", "line 1 needs one column named 'url'"),
        ("url\n" + "x" * 200, "line 2 has over 100 characters"),
    ],
)
def test_a_file_that_is_no_feed_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(feed_file, "MAX_LINE", 100)
    with pytest.raises(BadInput, match=message):
        read(tmp_path, content)


def test_a_missing_feed_is_refused_and_an_empty_one_has_no_rows(tmp_path):
    assert read(tmp_path, "") == []
    with pytest.raises(BadInput, match="No such file"), open_feed("missing", None):
        pass
