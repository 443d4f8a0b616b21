import gzip
import zlib

import brotli
import pytest

from scrapy_robots_rfc.protocol.access import (
    STATUSES,
    Answer,
    lifetime,
    max_age_of,
    meaning_of,
    retry_after_of,
)
from scrapy_robots_rfc.protocol.compression import (
    UndecodableBody,
    codings_of,
    decompress,
    zstd,
)

TEXT = b"User-agent: *\nDisallow: /a\n" * 50
ENCODED = [
    ("gzip", gzip.compress(TEXT, mtime=0)),
    ("X-GZIP", gzip.compress(TEXT[:9], mtime=0) + gzip.compress(TEXT[9:], mtime=0)),
    ("deflate", zlib.compress(TEXT)),
    ("deflate", zlib.compress(TEXT)[2:-4]),
    ("br", brotli.compress(TEXT)),
    ("zstd", zstd.compress(TEXT[:9]) + zstd.compress(TEXT[9:])),
    ("gzip, br", brotli.compress(gzip.compress(TEXT, mtime=0))),
]


@pytest.mark.parametrize(
    ("header", "body"), ENCODED, ids=[header for header, _ in ENCODED]
)
def test_a_body_is_decompressed_up_to_the_limit_and_a_cut_one_is_an_error(header, body):
    assert decompress(body, codings_of(header), 10_000) == TEXT
    assert decompress(body, codings_of(header), 20) == TEXT[:20]
    with pytest.raises(UndecodableBody):
        decompress(body[:-3], codings_of(header), 10_000)


def test_a_charset_given_as_the_encoding_is_no_compression():
    assert decompress(TEXT, codings_of("UTF-8"), 10_000) == TEXT


@pytest.mark.parametrize(
    ("header", "ttl", "seconds"),
    [
        ("", 86_400, 86_400),
        ("public, Max-Age=600", 86_400, 600),
        ("max-age=0", 86_400, 60),
        ("max-age=0", 5, 5),
        ("s-maxage=600", 86_400, 86_400),
        ("max-age=99999999999999999999", 86_400, 86_400),
    ],
)
def test_max_age_only_shortens_a_copys_life_and_not_below_a_minute(
    header, ttl, seconds
):
    assert lifetime(Answer("", 200, max_age=max_age_of(header)), ttl) == seconds


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("soon", 0),
        ("-5", 0),
        ("", 0),
        ("9" * 400, 86_400),
    ],
    ids=lambda value: str(value)[:9],
)
def test_retry_after_is_read_in_both_forms(header, seconds):
    assert retry_after_of(header, now=100) == seconds


def test_each_status_of_rfc_9110_is_decided_and_others_count_as_first_of_their_class():
    ranges = [
        (100, 101),
        (200, 206),
        (300, 308),
        (400, 418),
        (421, 422),
        (426, 426),
        (500, 505),
    ]
    assert {
        status for first, last in ranges for status in range(first, last + 1)
    } <= set(STATUSES)
    others = {
        299: "FILE",
        399: "REDIRECT",
        499: "REFUSED",
        599: "OUTAGE",
        999: "OUTAGE",
    }
    assert {status: meaning_of(status).name for status in others} == others
