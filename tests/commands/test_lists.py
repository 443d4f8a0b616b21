"""``scrapy robots check`` on lists and tables as people have them."""

import csv
import gzip
import json
import random
import signal
import subprocess
import sys

import pytest
from scrapy import Request

from scrapy_robots_rfc.commands.errors import BadInput
from scrapy_robots_rfc.commands.inputs import MAX_LINE, input_lines
from scrapy_robots_rfc.commands.lists import from_argument, listed
from scrapy_robots_rfc.commands.tables import in_column
from scrapy_robots_rfc.commands.urls import as_sent

from ..support.crawling import scrapy
from ..support.processes import heed_interrupts
from ..support.sites import PRIVATE, ROBOTS

RULES = """\
User-agent: *
Disallow: /*.pdf$
Disallow: /voilà
Disallow: /каталог
User-agent: Shy
Disallow: /b
"""
A = "http://h/a.pdf"
B = "http://h/b,c;d"


@pytest.fixture
def check(tmp_path):
    (tmp_path / "robots.txt").write_text(RULES, "utf-8")

    def run(stdin, *options):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        return scrapy(
            "robots",
            "check",
            "--file",
            "robots.txt",
            "-",
            *options,
            cwd=tmp_path,
            stdin=stdin,
        )

    return run


def read(text, column=None):
    lines = iter(text.splitlines(keepends=True))
    entries = listed(lines) if column is None else in_column(lines, column)
    return [
        f"line {entry.line_number}: {entry.problem}" if entry.problem else entry.text
        for entry in entries
    ]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("column", ["address", "2"])
@pytest.mark.parametrize(
    "table",
    [
        f'No.~Address~Title\n1~{A}~Report\n2~"{B}"~x',
        "Address report, May\n\n~~\nNo.~ ADDRESS ~Title\n\n"
        f'1~ {A} ~"Two\nlines"\n~~\n2~"{B}"~"a ""b"""\n\n',
        f'Address~~\n"No."~"Address"~"Title"\n"1"~"{A}"~""\n3~~no URL\n"2"~"{B}"\n',
        f'sep=~\nCrawl of http://h/\nNo.~Address~Size\n1~{A}~"1,5"\n2~"{B}"~"2,5"\n',
    ],
    ids=["clean", "title and empty rows", "quoted", "a URL in the title"],
)
def test_a_table_gives_the_urls_of_its_column(table, column, separator):
    assert read(table.replace("~", separator), column) == [A, B]


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (f"URL\n{A}\n{B}", "url"),
        (f"URL\n{A}\n{B}\nURL", "url"),
        (f'URL\n{A}\n"{B}"', "1"),
        (f"URL\n{A}\n{B}", "1"),
        (f'n,Title,URL\n1,"Two\nlines",{A}\n2,x,"{B}"', "3"),
        (f'URL,Notes\n{A},"Moved.\nSee {A}, and so on"\n"{B}",x', "url"),
        (f"{A}\t200\n{B}\t404", "1"),
        (f'a, b|{A}|c; d\n"Two\nlines"|{B}|1,5', "2"),
        (f'URL,a,b\n{A},"Two\nlines",x\n"{B}",y,z', "1"),
        (f'Top pages | May\n{A};1\n"{B}";2', "1"),
        (f"1 {A}\n2 {B}", "2"),
        (f"1\t{A}\n   \n2\t{B}", "2"),
        (f'Source: http://h/\nn;URL\n1;{A}\n2;"{B}"', "2"),
        (f"Top pages, May\n{A}\t1\n{B}\t2", "1"),
        (f'Page,Kind\n{A},page\n"{B}",x', "page"),
        (f'Size (kB, packed);URL\n1;{A}\n2;"{B}"', "url"),
        (f'"Size (kB; packed)","URL"\n1,{A}\n2,"{B}"', "url"),
        (f"URL   Status\n{A}   200\n{B}  404", "url"),
        (f"| Page URL | Status |\n|---|---|\n| {A} | 200 |\n| {B} | 404 |", "page url"),
    ],
)
def test_one_column_no_header_and_spaces_work_too(table, column):
    assert read(table, column) == [A, B]


@pytest.mark.parametrize(
    ("table", "column", "cause"),
    [
        (
            f"Report\nAddress,Status\n{A},200",
            "url",
            "no column 'url'. Its header seems to be: Address,Status",
        ),
        (f"URL list\nAddress,Status\n{A},200", "url", "no column 'url'"),
        (f"URLs,Status\n{A},200", "url", "no column 'url'"),
        ("Address,Status", "1", "no URLs in column 1"),
        ("", "url", "no column 'url'$"),
        (f"Address,Status\n{A},200", "2", "no URLs in column 2"),
        (f"Address,Status\n{A},200", "0", "no URLs in column 0"),
        (f"URL,url\n{A},{A}", "url", "several columns"),
        (f"{A};1,5\n{A};2,5", "1", "not clear where the URLs in column 1 end"),
        (f"URL\n{A},x\n{A},y", "1", "not clear where"),
        (f'{A},Review of "Dune" too\n"{B}",x', "1", "not clear where"),
        (f"1 {A}\n2  {B}", "2", "do not show their separator"),
        (f"Size (kB; packed),URL\n1,{A}", "url", "read as .* each name in quotes"),
        (f'Size "in" cm,URL\n1,{A}', "url", "read as .* each name in quotes"),
        (
            f'URL,Title\n{A},"x\n' + f"{A},y\n" * 10_000,
            "url",
            "line 2: .* quote not closed",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(table, column, cause):
    with pytest.raises(BadInput, match=cause):
        read(table, column)


def test_a_row_that_would_be_misread_is_named_and_the_rest_is_read():
    ragged, unclosed, last = read(
        f'URL,Title\n{B},x\n{A},"open\n{A},shut"\n{A},y', "url"
    )
    assert ragged.startswith("line 2: its row has 3 cells, not 2")
    assert (unclosed, last) == (
        "line 3: a quote is not closed, so the rows below have run into this one",
        A,
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (f"Name,URL\n{A}", "has 1 cell, not 2"),
        (f"URL,n\n{A}\t1", "more than one"),
        (f'URL,n\n"{A}, {A}",1', "more than one"),
    ],
)
def test_a_row_of_another_shape_is_not_passed_over(table, cause):
    (message,) = read(table, "url")
    assert cause in message


def test_neither_a_title_nor_a_separator_is_made_of_what_may_be_a_url():
    assert read(f"URL,n\nexample.com,1\n{A},2", "1") == ["example.com", A]
    assert read(f"Top pages\nhttp://h/my file\n{A}", "1") == ["http://h/my file", A]
    assert read("URL\nhttp://h/a,x\nhttp://h/b,x", "url") == [
        "http://h/a,x",
        "http://h/b,x",
    ]


@pytest.mark.parametrize("cell", ['12" pizza', '"12" pizza"', '"Big pizza', '"'])
@pytest.mark.parametrize("column", ["url", "2"])
@pytest.mark.parametrize("count", [1, 10_000])
def test_a_quote_in_a_tsv_cell_costs_no_row(cell, column, count):
    table = f'Size in "\tURL\n{cell}\t{A}\n\n' + f"other\t{B}\n" * count
    if (cell, column) == ('"12" pizza"', "2"):
        # The space after the quotes passes for the separator of the rows.
        with pytest.raises(BadInput, match="name is surer"):
            read(table, column)
    else:
        assert read(table, column) == [A] + [B] * count


def test_a_cell_of_a_tsv_file_may_still_have_several_lines():
    assert read(f'URL\tText\n{A}\t"one\ntwo"\n{B}\tx', "url") == [A, B]


def test_a_valid_url_gets_its_verdict_and_one_hint_says_that_it_may_be_a_row(check):
    urls = ["/a", "/cart;A1", "/photo,200", "/news/a,404,title.html", f"{A},200,x y"]
    done = check("\n".join(urls), "--only", "allowed")
    assert (done.returncode, done.stdout.splitlines()) == (0, urls)
    (hint,) = done.stderr.splitlines()
    assert "line 2: /cart;A1 is checked as one URL" in hint
    assert "--column" in hint


def test_a_url_in_quotes_or_in_a_clear_cell_gets_no_hint():
    lines = [A, f'"{B}"']
    assert not any(entry.may_be_row for entry in listed(lines))
    assert not any(entry.may_be_row for entry in in_column(iter(["URL", *lines]), "1"))
    (entry,) = in_column(iter(["URL,n", f'"{B}",1']), "url")
    assert (entry.text, entry.may_be_row) == (B, False)


def test_a_row_that_is_wider_than_a_header_of_one_name_gets_the_hint(check):
    done = check("URL\n/a,200", "--column", "url", "--only", "allowed")
    assert (done.returncode, done.stdout) == (0, "/a,200\n")
    assert "a header with all its columns" in done.stderr


@pytest.mark.parametrize(
    "line",
    [f"{A}\t200", f"{A} {A}", f'"{A}","x"', f"1,{A}", f"1 {A}", "Address;Status"],
)
def test_a_row_that_is_no_url_gets_a_message_and_costs_no_other_line(line):
    first, url, again = read(f"{line}\n{A}\n{line}")
    assert ("--column" in first, url, "--column" in again) == (True, A, True)


@pytest.mark.parametrize(
    "path",
    [
        *[
            "a,b",
            "?ids=1,2,3",
            "?ids=100,200",
            "@52.5,13.4,15z",
            "a.js,b.js",
            "a.html;id=1",
            "Amazon.com,_Inc.",
        ],
        *[
            "my file.pdf",
            "Top 200 songs.pdf",
            "s?f=a,",
            "s?q=a,b c",
            "0,0,500,500/full.jpg",
        ],
    ],
)
def test_a_url_that_merely_has_a_comma_stays_whole(path):
    assert read(f"http://h/{path}") == [f"http://h/{path}"]


def test_comments_quotes_and_invisible_characters_are_no_part_of_a_url():
    assert read(f'# a, b\n\u200b{A}\xa0 # old, perhaps\n""\n"{A},200"\n{A}#top') == [
        A,
        f"{A},200",
        f"{A}#top",
    ]


def test_a_url_is_judged_as_a_request_would_send_it():
    rng, pieces = (
        random.Random(1),
        [*"/=&?%+,;:@~.-_aZ9é #[", "%2e", "%2F", "%c3", "/.."],
    )
    for _ in range(5000):
        url = rng.choice(
            ["http://h/", "https://h.test:443/", "http://H:81"]
        ) + "/".join(rng.choices(pieces, k=2))
        url = url.replace(":81", ":81/") + "".join(
            rng.choices(pieces, k=rng.randrange(4))
        )
        assert as_sent(url)[0] == Request(url).url


def test_a_table_is_checked_with_column_and_refused_without(check):
    table = f"Pages\r\nGröße;URL\r\n1;{A}\r\n2;http://h/b\r\n".encode("utf-16")
    named, unnamed = check(table, "--column", "url", "--only", "blocked"), check(table)
    assert (named.returncode, named.stdout, named.stderr) == (1, f"{A}\n", "")
    assert (unnamed.returncode, unnamed.stdout) == (2, "")
    assert "--column" in unnamed.stderr


@pytest.mark.parametrize("options", [[], ["--column", "1"]])
def test_a_line_that_is_not_unicode_is_named_and_not_guessed_at(check, options):
    done = check("/каталог\n".encode() + "/voilà\n".encode("cp1252"), *options)
    assert (done.returncode, "voil" in done.stdout) == (2, False)
    assert "line 2 is not UTF-8. Name the encoding with --encoding" in done.stderr


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
)
@pytest.mark.parametrize(
    ("mark", "named"), [("", None), ("\ufeff", None), ("\ufeff", "cp1251")]
)
def test_a_list_in_a_unicode_encoding_just_works(tmp_path, encoding, mark, named):
    path = tmp_path / "urls.txt"
    path.write_bytes(f"{mark}/каталог\r\n/😀\r{mark}/b\n\x1a".encode(encoding))
    entries = listed(input_lines(str(path), named, None))
    assert [entry.text for entry in entries] == ["/каталог", "/😀", "/b"]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [("my urls.TXT", A, []), ("export", f"n;URL\n1;{A}", ["--column", "url"])],
)
def test_a_list_is_read_from_an_absolute_path_too(tmp_path, name, content, options):
    (tmp_path / "robots.txt").write_text(RULES, "utf-8")
    (tmp_path / name).write_text(content)
    arguments = ["--file", "robots.txt", "--only", "blocked", str(tmp_path / name)]
    done = scrapy("robots", "check", *arguments, *options, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (1, f"{A}\n", "")


def test_another_path_that_exists_here_is_a_path_on_the_site(check, tmp_path):
    (tmp_path / "passwd").write_text(A)
    paths = [str(tmp_path), str(tmp_path / "passwd")]
    done = check("", *paths, "--only", "allowed")
    assert (done.returncode, done.stdout.splitlines()) == (0, paths)
    (hint,) = done.stderr.splitlines()
    assert hint.endswith(f"- < {paths[1]}")


def test_an_argument_is_read_as_utf_8_alone():
    assert from_argument("/caf\udcc3\udca9")[:3] == ("/café", 0, "")
    assert from_argument("/caf\udce9").problem == "it is not UTF-8"


def test_plan_takes_a_table_by_its_path(serve, tmp_path):
    urls = serve(PRIVATE).urls("/private", "/a", "/b")
    rows = [f'12" pizza\t{url}\r\n' for url in urls]
    (tmp_path / "t.tsv").write_text("".join(["Größe\tURL\r\n", *rows]), "utf-16")
    arguments = ["--json", "--column", "url", str(tmp_path / "t.tsv")]
    plan = json.loads(scrapy("robots", "plan", *arguments, cwd=tmp_path).stdout)
    assert (plan["allowed"], plan["blocked"]) == (2, 1)


def test_encoding_names_that_of_the_list_and_of_the_file(check, tmp_path):
    (tmp_path / "robots.txt").write_text("User-agent: *\nDisallow: /каталог", "cp1251")
    done = check("/каталог\n".encode("cp1251"), "--encoding", "Windows-1251")
    assert (done.stdout, done.stderr) == (
        "blocked  /каталог  [User-agent: *] line 2: Disallow: /каталог\n",
        "",
    )
    with_mark = "/каталог".encode("utf-8-sig")
    assert check(with_mark, "--encoding", "cp1251").stdout == done.stdout
    assert "robots.txt is not UTF-8" in check("/каталог").stderr


@pytest.mark.parametrize(
    ("stdin", "options", "cause"),
    [
        (b"PK\x03\x04", [], "Excel"),
        (b"/caf\xe9", ["--encoding", "utf-8"], "line 1 is not UTF-8"),
        ("/a".encode("utf-16")[:-1], [], "standard input is not UTF-16"),
        *(
            ("/a", ["--encoding", name], f"not {name!r}")
            for name in ("zlib", "punycode", "cp037")
        ),
        ("/" + "a" * MAX_LINE, [], "line 1 is longer"),
        ("/a", ["--json", "--csv"], "not both"),
        ("/a", ["--since", "2026-01-01"], "check takes no --since"),
        ("", ["robots.txt"], "this is a robots.txt"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_exits_with_2_and_names_the_cause(check, stdin, options, cause):
    done = check(stdin, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("body", "code", "what"),
    [
        (gzip.compress(b"\0\1"), 2, "a gzip file"),
        (b"{\\rtf1\\ansi\n\\f0 User-agent: *\\\nDisallow: /private}", 2, "rich text"),
        (b"<!DOCTYPE html><title>Not found</title>", 2, "an HTML page"),
        (b"http://h/a\nhttp://h/b\n", 0, "no line that a crawler reads"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_robots_txt_is_called_what_it_is(
    check, tmp_path, body, code, what
):
    (tmp_path / "robots.txt").write_bytes(body)
    done = check("/private")
    assert (done.returncode, bool(done.stdout)) == (code, not code)
    assert what in done.stderr


def test_a_site_that_serves_another_kind_of_file_is_called_so_too(serve, tmp_path):
    done = scrapy("robots", "check", serve(b"%PDF-1.7").url, cwd=tmp_path)
    assert "robots.txt is a PDF file, not plain text" in done.stdout


def test_each_agent_gets_a_verdict_and_only_allowed_needs_them_all(check):
    urls, agents = "/a.pdf\n/b\n/c\u200cd\n", ["--agent", "MyBot", "--agent", "Shy/2"]
    assert [line.split()[:3] for line in check("/b", *agents).stdout.splitlines()] == [
        ["allowed", "/b", "MyBot"],
        ["blocked", "/b", "Shy"],
    ]
    assert check(urls, *agents, "--only", "allowed").stdout == "/c%E2%80%8Cd\n"
    assert check(urls, *agents, "--only", "blocked").stdout == "/a.pdf\n/b\n"


def test_csv_is_json_as_a_table_in_which_text_stays_text(check):
    urls = f'{A}\n"{B}"\n"/s;=1+1;"'
    *rows, formula = csv.DictReader(check(urls, "--csv").stdout.splitlines())
    *records, _ = map(json.loads, check(urls, "--json").stdout.splitlines())
    assert rows == [
        {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in record.items()
        }
        for record in records
    ]
    assert formula["url"] == "/s;'=1+1;"
    assert len(check(urls, "--csv", "--only", "blocked").stdout.splitlines()) == 2


@pytest.mark.parametrize(
    "options", [[], ["--file", "robots.txt"]], ids=["sites", "file"]
)
def test_a_result_is_printed_before_the_list_has_ended(serve, tmp_path, options):
    site = serve(PRIVATE)
    (tmp_path / "robots.txt").write_text(PRIVATE)
    with started(tmp_path, *options) as process:
        for path, verdict in (("/private", "blocked"), ("/a", "allowed")):
            print(site.url + path, file=process.stdin, flush=True)
            assert process.stdout.readline().split()[:2] == [verdict, site.url + path]
    assert (process.returncode, site.paths) == (1, [] if options else [ROBOTS])


def test_a_dead_site_is_tried_once_and_mentioned_when_its_urls_are_filtered_out(
    serve, tmp_path
):
    down, site = serve(503), serve()
    with started(
        tmp_path, "--only", "allowed", "-s", "ROBOTS_RFC_CACHE_SIZE=1"
    ) as process:
        for _ in range(2):
            print(down.url, site.url, sep="\n", file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{site.url}\n"
        (mention,) = process.communicate()[1].splitlines()
    assert (process.returncode, down.paths) == (2, [ROBOTS])
    assert f"{down.url}/robots.txt was unreachable (HTTP 503)" in mention


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "stopped after 1 URL"), (["--file", "robots.txt"], "stopped")],
)
def test_a_run_that_is_stopped_while_it_waits_for_input_says_so(
    serve, tmp_path, options, words
):
    (tmp_path / "robots.txt").write_text(PRIVATE)
    with started(tmp_path, *options) as process:
        print(serve().url, file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (
            2,
            f"scrapy robots: {words}\n",
        )


def test_a_fault_late_in_the_list_comes_after_the_results_before_it(serve, tmp_path):
    done = scrapy(
        "robots",
        "check",
        "-",
        cwd=tmp_path,
        stdin=f"{serve().url}\n{'x' * 2 * MAX_LINE}".encode(),
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 1)
    assert "line 2 is longer" in done.stderr


def started(cwd, *options):
    command = [sys.executable, "-m", "scrapy", "robots", "check", "-", *options]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        command, cwd=cwd, text=True, preexec_fn=heed_interrupts, **pipes
    )
