"""Reading a sitemap's bytes."""

import gzip
import tracemalloc

import pytest
from scrapy.utils.sitemap import Sitemap

from scrapy_robots_rfc.protocol.sitemaps import (
    MAX_BYTES,
    Unreadable,
    location,
    read_sitemap,
)

A, B, C = (f"http://h/{name}" for name in "abc")
SITEMAPS = "http://www.sitemaps.org/schemas/sitemap/0.9"
NOTICE = "<br />\n<b>Notice</b>:  Undefined index in <b>/a.php</b> on line 3<br />\n"


def url(loc):
    return f"<url><loc>{loc}</loc></url>"


def between(entry):
    return f"<urlset>{url(A)}{entry}{url(C)}</urlset>"


def locs(body):
    body = body.encode() if isinstance(body, str) else body
    return [entry["loc"] for entry in read_sitemap(body).entries if entry.get("loc")]


FORMS = {
    "xml": f'<urlset xmlns="{SITEMAPS}">{url(A)}{url(B)}</urlset>',
    "no namespace": f"<urlset>{url(A)}{url(B)}</urlset>",
    "wrong namespace": f"<urlset xmlns=\u201cx y\u201d>{url(A)}{url(B)}</urlset>",
    "prefix": f'<s:urlset xmlns:s="{SITEMAPS}"><s:url><s:loc>{A}</s:loc></s:url>'
    f"<s:url><s:loc>{B}</s:loc></s:url></s:urlset>",
    "prefix on the root": f"<s:urlset>{url(A)}{url(B)}</s:urlset>",
    "prefix on a later entry": f"<urlset>{url(A)}<s:url><s:loc>{B}</s:loc></s:url>"
    "</urlset>",
    "prefix of each entry's own": f"<urlset><url/><a:url><a:loc>{A}</a:loc></a:url>"
    f'<b:url><v:url of="a video">{C}</v:url><b:loc>{B}</b:loc></b:url></urlset>',
    "prefix in a feed": f"<feed><entry><m:entry><link>{C}</link></m:entry><link>{A}"
    f"</link></entry><a:entry><a:link>{B}</a:link></a:entry></feed>",
    "capitals": f"<URLSET><URL><LOC>{A}</LOC></URL>{url(B)}</URLSET>",
    "index": f"<sitemapindex><sitemap><loc>{A}</loc></sitemap><!-- next -->"
    f"<sitemap>\n {B}\n</sitemap></sitemapindex>",
    "url in a url": f"<urlset><url><image><url>{C}</url></image><loc>{A}</loc></url>"
    f"<url><loc>{B}</loc><a><url>{C}</url></a><a>\n<url>{C}</url></a></url></urlset>",
    "comment with an end tag": f"<urlset><url><!-- </url> --><loc>{A}</loc></url>"
    f"<url><loc/><loc>{B}</loc></url></urlset>",
    "namespace of a video site": f'<urlset><url xmlns="http://video.test/">'
    f"<loc>{A}</loc></url>{url(B)}</urlset>",
    "after html": f"<!DOCTYPE html>\n<urlset>{url(A)}{url(B)}</urlset>",
    "text with dates": f"# pages\n{A}\t2026-05-03\n{B}\t2026-05-04",
    "text": f"# pages\r\n {A} \r\n\r\n{B}",
    "rss 2": f"<rss><channel><link>{C}</link><image><url>{C}</url></image>"
    f'<item><atom:link rel="self" href="{C}"/><link>{A}</link><guid>{C}</guid></item>'
    f'<item><guid>{B}</guid></item><item><guid isPermaLink="false">{C}</guid></item>'
    "</channel></rss>",
    "rss 1": f'<rdf:RDF xmlns="http://purl.org/rss/1.0/"><channel><link>{C}</link>'
    f'<items><rdf:Seq/></items></channel><item rdf:about="{A}"><link>{A}</link></item>'
    f"<item><title>&nbsp;</title><link>{B}</link></item></rdf:RDF>",
    "atom 1.0": '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="http://h/">'
    f'<link href="{C}"/><entry><link rel="edit" href="{C}"/><link href="a"/></entry>'
    f'<entry xml:base="/x/"><link href="../b"/></entry></feed>',
    "atom 0.3": '<feed version="0.3" xmlns="http://purl.org/atom/ns#">'
    f'<entry><link rel="alternate" type="text/html" href="{A}"/></entry>'
    f'<entry><link xml:base="/" href="//[bad"/></entry>'
    f'<entry><link href="{B}"/></entry></feed>',
}
SERVINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip twice": lambda text: gzip.compress(gzip.compress(text.encode())),
    "gzip and junk": lambda text: gzip.compress(text.encode()) + b"<!-- cached -->",
    "bom": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: f"\n\n \ufeff\n{text}".encode(),
    "notice": lambda text: f"{NOTICE}{text}\n{NOTICE}".encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_however_it_is_served(form):
    text = FORMS[form]
    if not form.startswith("text"):
        text = f'<?xml version="1.0" encoding="UTF-16"?>\n{text}'
    for name, served in SERVINGS.items():
        document = read_sitemap(served(text))
        assert (document.is_index, document.is_cut) == (form == "index", False), name
        assert locs(served(text)) == [A, B], name


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("?x=1&y=2", "?x=1&y=2"),
        ("?x=1&copy=1&amp;reg=2&#38;a&#x26;b&", "?x=1&copy=1&reg=2&a&b&"),
        ("<![CDATA[?x=1&y=2&amp;z]]>&a", "?x=1&y=2&amp;z&a"),
        ("<![CDATA[?x=1", None),
        ("\x0b\x00\n\t ", ""),
        ("<!-- a comment -->c", "c"),
    ],
)
def test_a_loc_is_read_as_it_was_meant(written, read):
    found = locs(between(url(B + written)))
    assert (found[0], found[-1]) == (A, C)
    assert read is None or found == [A, B + read, C]


@pytest.mark.parametrize(
    "entry",
    [
        f"<url><loc>{B}</loc></loc></loc></url></url>",
        f"<url><loc>{B}</url>",
        f"<url><loc>{B}</loc>",
        f"<url><loc>{B}</loc><title>1 < 2 &#0; <b></title></url>",
        f"<url><loc>{B}</loc>{'<a>' * 500}</url>",
        f"<url><loc>{B}</loc><a b=c d='></url>",
        f"{url(B)}</urlset><?xml version='1.0'?><urlset>",
        f"{url(B)}{NOTICE}<!-- {url('http://h/old')} -->",
        f"<url><loc>{B}</loc><t><![CDATA[{url('http://h/x')}]]></t></url>",
        f"<url><image:loc>{A}</image:loc><loc>{B}</loc><i:loc>{A}</i:loc></url>",
        f"<url><v:url>{A}</v:url><loc>{B}</loc></url>",
        f"<s:url/><url><lastmod>2026</lastmod><s:url><s:loc>{B}</s:loc></s:url>",
        f"<url><image:image><image:loc>{A}</image:loc></image:image></url>{url(B)}",
        f"<url/><url><loc/></url><url =>{url(B)}",
    ],
)
def test_a_broken_entry_costs_no_other(entry):
    assert locs(between(entry)) == [A, B, C]


@pytest.mark.parametrize("title", ["1 < 2", "&#55357;&#xDE00;", "&#0;"])
def test_a_broken_title_does_not_change_the_link_after_it(title):
    item = f"<item><title>{title}</title><link>{A}?a&b&amp;c&apos;</link></item>"
    assert locs(f"<rss>{item}</rss>") == [f"{A}?a&b&c'"]


def test_a_long_file_is_read_whole_around_its_broken_entries():
    urls = [f"{A}/{number}" for number in range(5000)]
    entries = [url(each) for each in urls]
    entries[2500] = f"<url><loc>{urls[2500]}</loc></loc>{'x' * 2_000_000}</url>"
    assert locs(f"<urlset>{''.join(entries)}</urlset>") == urls


@pytest.mark.parametrize("declared", ["", "UTF-8", "ISO-8859-1", "nonsense"])
def test_latin_1_bytes_are_read(declared):
    start = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    text = start + between(url(f"{B}é"))
    assert locs(text.encode("latin-1")) == locs(text) == [A, f"{B}é", C]


def test_other_encodings_are_read_if_declared_and_a_stray_byte_harms_no_neighbour():
    text = f'<?xml version="1.0" encoding="windows-1251"?>{between(url(B + "ж"))}'
    assert locs(text.encode("cp1251")) == [A, f"{B}ж", C]
    mixed = between(f"<url><loc>{B}ж</loc><t>?</t></url>").encode()
    assert locs(mixed.replace(b"?", b"\xe9")) == [A, f"{B}ж", C]


@pytest.mark.parametrize("form", ["xml", "index", "rss 2", "atom 1.0"])
def test_a_file_that_is_cut_anywhere_gives_no_part_of_a_url(form):
    body = FORMS[form].encode()
    for end in range(body.index(b">") + 1, len(body) - 1):
        assert locs(body[:end]) in ([], [A], [A, B])
        assert read_sitemap(body[:end]).is_cut


@pytest.mark.parametrize("frame", ["<urlset>{}", "{}"])
def test_a_gzip_file_that_is_cut_gives_the_urls_before_the_cut(frame):
    urls = [f"{A}/{number}/end" for number in range(2000)]
    text = "\n".join(urls) if frame == "{}" else "".join(map(url, urls))
    body = gzip.compress(frame.format(text).encode())[:-500]
    found = locs(body)
    assert (found, read_sitemap(body).is_cut) == (urls[: len(found)], True)
    assert len(found) > 1000


def test_a_list_that_ends_in_an_error_page_is_still_a_list():
    assert locs(f"{A}\n{B}\n<html><body>Out of memory") == [A, B]


def test_no_entity_is_expanded_or_fetched(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    declarations = f'<!ENTITY a "inner"><!ENTITY b SYSTEM "{secret.as_uri()}">'
    doctype = f'<!DOCTYPE urlset SYSTEM "{secret.as_uri()}" [{declarations}]>'
    assert locs(doctype + between(url(f"{B}&a;&b;"))) == [A, f"{B}&a;&b;", C]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n", "is empty"),
        (gzip.compress(b"", mtime=0), "is empty"),
        (b"\x1f\x8b\x08junk", "is not valid gzip"),
        (f"<!DOCTYPE html>\n{A}\n<feed>{url(A)}".encode(), "is an HTML page"),
        (f"Oops <BODY>\n{A}\n".encode(), "is an HTML page"),
        (f"<Error>\n{A}\n</Error>".encode(), "is not a sitemap"),
        (b"Not Found", "is not a sitemap"),
        (bytes(range(256)), "is not a sitemap"),
    ],
)
def test_what_is_no_sitemap_is_refused_by_name(body, why):
    with pytest.raises(Unreadable, match=why):
        read_sitemap(body)


def test_a_gigabyte_is_refused_without_being_unpacked():
    bomb = gzip.compress(b" " * 2**20) * 1024
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable, match="is larger than 52,428,800 bytes"):
            read_sitemap(bomb)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * MAX_BYTES


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_limit_is_exact(pack):
    body = pack(A.encode().ljust(1000))
    assert list(read_sitemap(body, 1000).entries) == [{"loc": A}]
    with pytest.raises(Unreadable, match="is larger than 999 bytes"):
        read_sitemap(body, 999)


def test_entries_are_the_dicts_that_scrapy_gives():
    body = f"""<urlset xmlns="{SITEMAPS}" xmlns:x="urn:x" xmlns:image="urn:i">
        <url><loc> {A} </loc><lastmod>2026-01-02</lastmod><priority/>
            <x:link rel="alternate" href="{B}"/><x:link href="{C}"/><x:link/>
            <image:image><image:loc>{C}</image:loc></image:image><x:myKey>1</x:myKey>
        </url><url><loc>b</loc></url></urlset>""".encode()
    assert list(read_sitemap(body).entries) == list(Sitemap(body))


@pytest.mark.parametrize(
    ("date", "lastmod"),
    [
        ("<pubDate>Fri, 25 Dec 2026 10:00 GMT</pubDate>", "2026-12-25T10:00:00+00:00"),
        ("<updated>2026-12-25T10:00:00Z</updated>", "2026-12-25T10:00:00Z"),
        ("<dc:date>2026-12-25</dc:date>", "2026-12-25"),
        ("<pubDate>yesterday</pubDate>", None),
    ],
)
def test_a_feeds_date_is_its_lastmod(date, lastmod):
    body = f"<rss><item><link>{A}</link>{date}</item></rss>"
    (entry,) = read_sitemap(body.encode()).entries
    assert entry.get("lastmod") == lastmod


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("/a b", "https://h.example/a b"),
        ("a.html", "https://h.example/maps/a.html"),
        ("//cdn.example/a", "https://cdn.example/a"),
        ("www.h.example/a", "https://www.h.example/a"),
        ("HTTP://other.example", "HTTP://other.example"),
        *[
            (junk, None)
            for junk in (
                "",
                "mailto:a@h.example",
                "javascript:go()",
                "file:///a",
                "http://[bad",
                "http://h:port/",
                "http:///a",
                "{{ base }}/a",
                "&entity;",
                "no such page",
            )
        ],
    ],
)
def test_a_loc_is_resolved_or_refused(written, meant):
    assert location("https://h.example/maps/s.xml", written) == meant
