"""Finds a sitemap, or a robots.txt itself, at an address where no crawler reads it."""

import re
from enum import Enum, auto
from ipaddress import ip_address
from urllib.parse import urlsplit

from ..origins import Origin, origin_of
from ..targets import ROBOTS_PATH
from .findings import Fault, Finding

_PLACEHOLDER = re.compile(
    r"\$?\{[{%\w ][^{}]{0,60}\}{0,2}"  # "{{ base }}", "${HOST}" or "{host}"
    r"|<[%?][^<>]{0,60}>?"  # "<%= base %>" or "<?= $base ?>"
    r"|<[\w .-]{1,60}>(?=[/.])"  # "<host>"
    r"|%(?:\(\w{1,60}\))?s"  # "%s" or "%(host)s"
    r"|%(?![0-9A-F]{2}[A-Z]*%)[A-Z_]{3,60}%"  # "%BASE_URL%", but no escapes
    r"|(?:^|(?<=//))(?:\$\w{1,60}|__\w{1,60}__)"  # "$HOST" or "__HOST__"
)
_SECOND_URL = re.compile(
    r"[\s,;|]https?://"
    r"|\.(?:xml|gz|txt)(?:https?://|[\s,;|]{1,9}(?:/|[\w.-]{1,99}\.xml))",
    re.IGNORECASE,
)
# A path, or a URL that lacks only its scheme.
_RELATIVE = re.compile(
    r"(?!https?\b)[\w./~-][^:]*(?::\d+(?:/.*)?|\?.*)?", re.IGNORECASE
)
# What stands where the host should be, if the scheme is doubled or the host forgotten.
_NO_HOST = re.compile(r"https?|.*\.(?:xml|gz|txt)")
_HOST_NAME = re.compile(r"[\w.:-]+")
# Remarks, quotes or markup after the URL.
_TRAILING_TEXT = re.compile(r"""\s|["'>,;]$""")
_PRIVATE_ENDINGS = (
    ".local",
    ".localdomain",
    ".internal",
    ".lan",
    ".home.arpa",
    ".test",
)

_WHOLE_URL = "Give a whole URL, such as https://example.com/sitemap.xml."


class _Reach(Enum):
    """From where a host can be reached."""

    MACHINE = auto()
    NETWORK = auto()
    ANYWHERE = auto()


def sitemap_fault(url: str, site: Origin | None) -> Fault | None:
    """Check the value of a Sitemap line. ``site`` served the file, if that is known."""
    if not url:
        return "bad-sitemap", f"This line names no sitemap. {_WHOLE_URL}"
    placeholder = _PLACEHOLDER.search(url)
    if placeholder:
        message = (
            f"{placeholder[0]} is a placeholder, which crawlers take as it stands. "
            "Fill it in before the file is served."
        )
        return "unfilled-template", message
    if _SECOND_URL.search(url):
        return "several-paths", "All of this is one URL. Give each sitemap a line."
    if _RELATIVE.fullmatch(url):
        message = f"Many crawlers ignore a sitemap without a scheme. {_WHOLE_URL}"
        return "relative-sitemap", message

    origin = _valid_origin(url)
    if origin is None:
        return "bad-sitemap", f"Crawlers cannot fetch this. {_WHOLE_URL}"
    if _TRAILING_TEXT.search(url):
        message = (
            "All of this counts as the URL. "
            "Remove what is not part of it, and write a space as %20."
        )
        return "bad-sitemap", message
    if not _is_within_reach(origin, site):
        message = (
            f"Crawlers on the internet cannot reach {origin.host}. "
            "Give the site's public address."
        )
        return "local-sitemap", message
    return None


def misplaced_file(url: str, site: Origin) -> tuple[str, Finding] | None:
    """Check for the URL of a robots.txt that is not the site's /robots.txt.

    Return that URL, without its login and query, and the finding.
    """
    path = urlsplit(url).path
    if path == ROBOTS_PATH or not path.lower().endswith(ROBOTS_PATH):
        return None
    message = (
        f"Crawlers read only {site.robots_url}, so a file here has no effect. "
        "Move its rules there, with their whole paths. That file is checked instead."
    )
    return site.name + path, Finding(0, "not-at-root", message, "")


def _valid_origin(url: str) -> Origin | None:
    try:
        origin = origin_of(url)
    except ValueError:
        return None
    if origin is None or _NO_HOST.fullmatch(origin.host):
        return None
    if not _HOST_NAME.fullmatch(origin.host):
        return None
    return origin


def _is_within_reach(sitemap: Origin, site: Origin | None) -> bool:
    """Whether whoever can fetch the site's file can fetch the sitemap too.

    So a development server may name itself, and a site on an intranet its neighbours.
    """
    reach = _reach_of(sitemap.host)
    if reach is _Reach.ANYWHERE:
        return True
    if site is None or reach is not _reach_of(site.host):
        return False
    if reach is _Reach.NETWORK or sitemap.host == site.host:
        return True
    # The same server goes by several names, such as localhost and 127.0.0.1.
    return urlsplit(sitemap.name).port == urlsplit(site.name).port


def _reach_of(host: str) -> _Reach:
    try:
        address = ip_address(host)
    except ValueError:
        return _reach_of_name(host)
    if address.is_loopback or address.is_unspecified:
        return _Reach.MACHINE
    if address.is_global:
        return _Reach.ANYWHERE
    return _Reach.NETWORK


def _reach_of_name(host: str) -> _Reach:
    if host.rpartition(".")[2] == "localhost":
        return _Reach.MACHINE
    if "." not in host or host.endswith(_PRIVATE_ENDINGS):
        return _Reach.NETWORK
    return _Reach.ANYWHERE
