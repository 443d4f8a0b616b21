"""Query values that look like secrets reach no stat, log line or report."""

import json
from urllib.parse import quote, quote_plus

import pytest
from w3lib.url import safe_url_string

from scrapy_robots_rfc.reporting.secrets import masked
from scrapy_robots_rfc.reporting.text import without_secrets

from ..support.crawling import AT_ONCE, Crawl, crawls
from ..support.sites import PRIVATE, links

NAMES = """
key KEY api_key apiKey API-KEY apikey x-api-key accesskey access_token accessToken
id_token client_secret password passwd pwd pass user[password] user%5Bpassword%5D
signature X-Amz-Signature X-Amz-Credential sig session session_id PHPSESSID jsessionid
sid auth authorization jwt AWSAccessKeyId %74oken accesskeyid pswd
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_secret_is_masked_in_any_spelling(name):
    assert (
        masked(f"http://h/a?page=2&{name}=t0p/s3cret%3D&q=1")
        == f"http://h/a?page=2&{name}=***&q=1"
    )


@pytest.mark.parametrize(
    "name",
    [
        "page",
        "keyword",
        "author",
        "side",
        "design",
        "monkey",
        "passenger",
        "code",
        "q",
        "id",
    ],
)
def test_other_values_stay(name):
    assert masked(f"http://h/key/token?{name}=1") == f"http://h/key/token?{name}=1"


@pytest.mark.parametrize(
    "url",
    [
        "/a;jsessionid={}?page=2",
        "/a?page=2;token={}",
        "/a?token={};page=2",
        "/a;jsessionid={}/private/b",
        "/a?hdnts=exp=1~hmac={}",
        "/a?data=token%3D{}",
        "/a#access_token={}&state=1",
        "/go?next=/a?token={}&page=2",
        "/go?next=%2Fa%3Ftoken%3D{}%26page%3D2",
        "/go?next=%252Fa%253Fpage%253D2%2526api_key%253D{}",
        "could not get /a?key={} in time",
    ],
)
def test_a_secret_is_masked_wherever_a_url_has_parameters(url):
    assert masked(url.format("t0p")) == url.format("***")


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize(
    "escape",
    [str, safe_url_string, quote, quote_plus, lambda text: quote(quote_plus(text))],
)
def test_a_secret_is_masked_in_a_value_that_is_json(escape, separators):
    def url(secret):
        variables = {"page": "2", "user": {"apiKey": secret, "name": "key"}}
        value = escape(json.dumps(variables, separators=separators))
        return f"/graphql?variables={value}&q=1"

    assert masked(url('t0p "s3cret", 5C')) == url("MASK").replace("MASK", "***")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("me:pw@host/a", "me:***@host/a"),
        ("Error('me:p:w'x@host')", "Error('me:***@host')"),
        ("at 10:30 me:pw@host", "at 10:30 me:***@host"),
        ("http://host/a:large@2x 'a:b'/@", "http://host/a:large@2x 'a:b'/@"),
    ],
)
def test_the_password_of_a_url_without_a_scheme_is_masked(text, shown):
    assert without_secrets(text) == shown


def test_a_long_code_is_masked():
    assert (
        masked("/callback?code=SplxlOBeZQQYbYS6WxSbIA&state=1")
        == "/callback?code=***&state=1"
    )


@pytest.mark.parametrize("dry_run", [False, True])
@crawls
async def test_a_crawl_records_none(serve, tmp_path, caplog, dry_run):
    site = serve(PRIVATE, {"/a": links("/private?page=2&api_key=t0p")})
    down = serve(503)
    reports = [tmp_path / f"report.{kind}" for kind in ("csv", "jsonl", "html")]
    urls = [
        f"{site.url}/a?token=t0p",
        f"{down.url}/?sig=t0p",
        f"{serve(PRIVATE).url}/private?password=t0p",
    ]
    crawl = await Crawl(
        urls, ROBOTS_RFC_REPORT=reports, ROBOTS_RFC_DRY_RUN=dry_run, **AT_ONCE
    )
    ours = [
        record.getMessage()
        for record in caplog.records
        if record.name == "scrapy_robots_rfc"
    ]
    texts = [
        "\n".join(ours),
        *(path.read_text().replace("&amp;", "&") for path in reports),
    ]
    texts += [] if dry_run else [str(crawl.stats)]
    assert [("t0p" in text, "page=2&api_key=***" in text) for text in texts] == [
        (False, True)
    ] * len(texts)
    assert "/a?token=t0p" in site.paths
