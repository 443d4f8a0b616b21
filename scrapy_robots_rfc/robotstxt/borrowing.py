"""Which of a page's meta keys the request for robots.txt borrows.

A project's middlewares may route by any key, so all are borrowed but those that are known to be about the page. Most
are still only the spider's data. So they are kept from telling routes apart, and can be left out in a second try.
"""

import re
from collections.abc import Iterable

from scrapy import Item, Request, Selector
from scrapy.http import Response
from scrapy.loader import ItemLoader

from ..crawl.context import CrawlContext
from ..crawl.marks import ADDED_KEYS, original_url
from ..protocol.origins import Origin, origin_of
from ..reporting.secrets import looks_secret
from .plugins import is_plugins_key

LOGIN_META = frozenset(
    {"http_user", "http_pass", "http_auth_domain", "ftp_user", "ftp_password"}
)
PROXY_META = frozenset(
    {"proxy", "_auth_proxy", "_scheme_proxy", "_rotating_proxy"}
)  # ``proxy_of`` has these.
# Scrapy's keys, scrapy-poet's and ours.
PAGE_META = frozenset(
    {
        "_callback",
        "_depth",
        "depth",
        "depth_reset",
        "is_start_request",
        "link_text",
        "referrer_policy",
        "rule",
    }
    | {
        "_dont_cache",
        "cache_timestamp",
        "cached_response",
        "dont_cache",
        "dont_merge_cookies",
        "allow_offsite",
    }
    | {
        "download_fail_on_dataloss",
        "download_latency",
        "download_maxsize",
        "download_timeout",
        "download_warnsize",
    }
    | {"autothrottle_dont_adjust_delay", "ftp_local_filename", "verbatim_url"}
    | {"dont_redirect", "redirect_reasons", "redirect_ttl"}
    | {
        "dont_retry",
        "give_up_log_level",
        "max_retry_times",
        "priority_adjust",
        "retry_times",
    }
    | {
        "handle_httpstatus_all",
        "handle_httpstatus_list",
        "inject",
        "page_params",
        "savefixture",
    }
    | {"dont_obey_robotstxt", "robots_rfc"}
)
# Scrapy sets these, and a middleware may read them. They say nothing of a route by themselves.
HISTORY_META = frozenset({"download_slot", "redirect_times", "redirect_urls"})

# A middleware that goes by such a key would take robots.txt for the page itself, and drop the page as a repeat.
_NAMES_THE_PAGE = re.compile(
    r"item|sku|(?:item|product|article|listing|post|page|doc|document|record)_?id", re.I
)
_PAGE_TYPES = (Item, ItemLoader, Request, Response, Selector)
_PICKS_ROUTE = re.compile(
    r"prox(?:y|ie)|gateway|route|country|region|geo(?!m)|(?<!time)zone|bindaddress|impersonate|ftp_passive",
    re.I,
)
_MODE = re.compile(r"[A-Za-z]{1,12}")


def keys_to_borrow(context: CrawlContext, origin: Origin, request: Request) -> set[str]:
    meta = request.meta
    keys = {
        key
        for key in meta
        if isinstance(key, str) and not _is_about_page(key, meta[key])
    }
    if origin_of(request.url) != origin and original_url(request):
        # The gateway's middleware has marked the page as dealt with, and would let our request pass untouched.
        keys.difference_update(meta.get(ADDED_KEYS, ()))
    if context.scrapy.http_cache:
        keys = {
            key for key in keys if not _stands_for_url(context, origin, key, meta[key])
        }
    return keys | {key for key in context.config.fetch_meta if key in meta}


def logins_among(context: CrawlContext, keys: Iterable[str]) -> set[str]:
    """These are for the origin itself. The user can say of a key of their own that it is none."""
    listed = context.config.fetch_meta
    return {
        key
        for key in keys
        if key in LOGIN_META or (looks_secret(key) and key not in listed)
    }


def data_among(context: CrawlContext, keys: Iterable[str]) -> frozenset[str]:
    """Those that nothing shows to be a route's."""
    known = LOGIN_META | context.config.fetch_meta
    return frozenset(
        key for key in keys if key not in known and not _PICKS_ROUTE.search(key)
    )


def as_mode(value: object) -> object:
    """What a middleware may choose by in a value of the spider's: a switch, or a word such as "tor"."""
    if isinstance(value, str) and _MODE.fullmatch(value):
        return value
    return bool(value) if isinstance(value, int | str | None) else True


def _is_about_page(key: str, value: object) -> bool:
    if (
        key in PAGE_META
        or key in PROXY_META
        or key.startswith("_robots_rfc")
        or is_plugins_key(key)
    ):
        return True
    return isinstance(value, _PAGE_TYPES) or _NAMES_THE_PAGE.fullmatch(key) is not None


def _stands_for_url(
    context: CrawlContext, origin: Origin, key: str, value: object
) -> bool:
    """Whether the project's fingerprints go by this key alone. The HTTP cache would then give the page our file."""
    fingerprinter = context.crawler.request_fingerprinter
    assert fingerprinter
    one, another = (
        Request(url, meta={key: value})
        for url in (origin.robots_url, f"{origin.name}/")
    )
    try:
        return fingerprinter.fingerprint(one) == fingerprinter.fingerprint(another)
    except Exception:  # It needs other keys too.
        return False
