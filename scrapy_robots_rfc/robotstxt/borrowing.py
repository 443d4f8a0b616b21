"""Which of a page's meta keys the request for robots.txt borrows.

A project's middlewares may choose a route by any key. So every key is borrowed, except
those that are known to be about the page. Most borrowed keys are still only the
spider's data. Those do not tell routes apart, and can be left out in a second try.
"""

import re
from collections.abc import Container, Iterable

from scrapy import Item, Request, Selector
from scrapy.http import Response
from scrapy.loader import ItemLoader

from .._scrapy.meta import PRIVATE_PAGE_KEYS, PRIVATE_PROXY_KEYS
from ..crawl.context import CrawlContext
from ..crawl.marks import ADDED_KEYS, original_url
from ..protocol.origins import Origin
from ..reporting.secrets import looks_secret
from .plugins import ROTATING_PROXY, is_plugins_key

LOGIN_META = frozenset(
    {"http_user", "http_pass", "http_auth_domain", "ftp_user", "ftp_password"}
)
# Scrapy sets these, and a middleware may read them. Alone they say nothing of a route.
HISTORY_META = frozenset({"download_slot", "redirect_times", "redirect_urls"})

# ``routes.proxy_of`` borrows these.
_PROXY_META = PRIVATE_PROXY_KEYS | {"proxy", ROTATING_PROXY}
_PAGE_META = PRIVATE_PAGE_KEYS | {
    # Where the page is in the crawl.
    "allow_offsite",
    "depth",
    "depth_reset",
    "is_start_request",
    "link_text",
    "referrer_policy",
    "rule",
    # Its cache entry and its cookies.
    "cache_timestamp",
    "dont_cache",
    "dont_merge_cookies",
    # Its download.
    "autothrottle_dont_adjust_delay",
    "download_fail_on_dataloss",
    "download_latency",
    "download_maxsize",
    "download_timeout",
    "download_warnsize",
    "ftp_local_filename",
    "verbatim_url",
    # Its redirects, retries and statuses.
    "dont_redirect",
    "dont_retry",
    "give_up_log_level",
    "handle_httpstatus_all",
    "handle_httpstatus_list",
    "max_retry_times",
    "priority_adjust",
    "redirect_reasons",
    "redirect_ttl",
    "retry_times",
    # The keys of scrapy-poet.
    "inject",
    "page_params",
    "savefixture",
    # The keys that our own middleware reads and writes.
    "dont_obey_robotstxt",
    "robots_rfc",
}
_KNOWN_META = _PAGE_META | _PROXY_META

# A middleware that goes by such a key would take robots.txt for the page itself, and
# then drop the page as a repeat.
_NAMES_THE_PAGE = re.compile(
    r"item|sku|(?:item|product|article|listing|post|page|doc|document|record)_?id",
    re.IGNORECASE,
)
_PAGE_TYPES = (Item, ItemLoader, Request, Response, Selector)
# A key with one of these words is taken to choose a route. "Geometry" and "timezone"
# do not count.
_PICKS_ROUTE = re.compile(
    r"prox(?:y|ie)|gateway|route|country|region|geo(?!m)|(?<!time)zone"
    r"|bindaddress|impersonate|ftp_passive",
    re.IGNORECASE,
)
_ONE_WORD = re.compile(r"[A-Za-z]{1,12}")


def keys_to_borrow(
    context: CrawlContext, origin: Origin, request: Request, *, at_home: bool
) -> set[str]:
    """``at_home`` says that the request's URL is on ``origin``."""
    meta = request.meta
    keys = set()
    for key in meta.keys() - _KNOWN_META:
        if isinstance(key, str) and not _is_about_page(key, meta[key]):
            keys.add(key)

    if not at_home and original_url(request):
        # A gateway's middleware has marked the page as dealt with. With those marks, it
        # would let our request pass untouched.
        keys.difference_update(meta.get(ADDED_KEYS, ()))
    if context.scrapy.http_cache:
        for key in list(keys):
            if _stands_for_url(context, origin, key, meta[key]):
                keys.remove(key)
    # The keys in ROBOTS_RFC_FETCH_META are borrowed in any case.
    return keys | context.config.fetch_meta.intersection(meta)


def logins_among(context: CrawlContext, keys: Iterable[str]) -> set[str]:
    """Return the keys that are for the origin alone.

    By listing a key of the project's in ROBOTS_RFC_FETCH_META, the user says that it is
    no login, however secret its name looks.
    """
    listed = context.config.fetch_meta
    logins = set()
    for key in keys:
        if key in LOGIN_META or (looks_secret(key) and key not in listed):
            logins.add(key)
    return logins


def data_among(context: CrawlContext, keys: set[str]) -> frozenset[str]:
    """Return the keys that nothing shows to be a login or a choice of route."""
    unknown = keys - LOGIN_META - context.config.fetch_meta
    return frozenset(key for key in unknown if not _PICKS_ROUTE.search(key))


def leaves_out_keys(request: Request, borrowed: Container[str]) -> bool:
    """Whether a key of the page's that a middleware may read is not borrowed."""
    for key in request.meta.keys() - _KNOWN_META:
        if key not in borrowed and not str(key).startswith("_"):
            return True
    return False


def as_mode(value: object) -> object:
    """Reduce a value of the spider's to what a middleware may choose a route by.

    That is a single word such as "tor", or else whether the value is switched on.
    """
    if isinstance(value, str) and _ONE_WORD.fullmatch(value):
        return value
    if isinstance(value, int | str | None):
        return bool(value)
    return True


def _is_about_page(key: str, value: object) -> bool:
    if key.startswith("_robots_rfc") or is_plugins_key(key):
        return True
    return isinstance(value, _PAGE_TYPES) or _NAMES_THE_PAGE.fullmatch(key) is not None


def _stands_for_url(
    context: CrawlContext, origin: Origin, key: str, value: object
) -> bool:
    """Whether the project's fingerprints go by this key, and not by the URL.

    With such a key, the HTTP cache would answer the page with our robots.txt.
    """
    fingerprinter = context.crawler.request_fingerprinter
    assert fingerprinter
    robots_txt = Request(origin.robots_url, meta={key: value})
    page = Request(f"{origin.name}/", meta={key: value})
    try:
        return fingerprinter.fingerprint(robots_txt) == fingerprinter.fingerprint(page)
    except Exception:
        # The fingerprinter needs other keys too.
        return False
