"""Finds the words of a browser's User-Agent header that may be a crawler's name.

No list of browsers and platforms is ever complete, so every word counts that is not
known to be theirs. A word too many does little harm, since it matters only to a file
that has a group for it.
"""

import re
from collections.abc import Iterator
from operator import itemgetter

_BROWSERS = """
    applewebkit brave chrome chromium crios edg edga edge edgios electron firefox fxios
    gecko headlesschrome iemobile khtml konqueror mobile mozilla msie opera opr
    phantomjs presto qtwebengine rv safari samsungbrowser seamonkey trident ucbrowser
    version vivaldi webkit yabrowser
"""
_PLATFORMS = """
    aarch64 amd64 android arm arm64 armv7l armv8l build cpu cros debian fedora freebsd
    i386 i586 i686 intel ios ipad iphone ipod linux mac macintosh macos net clr nt
    openbsd os phone ppc sv1 tablet touch ubuntu unix win32 win64 windows wow64 wv x11
    x64 x86 x86_64
"""
_FILLERS = """
    a an and at by com compatible contact dot for from http https is like of or see the
    to with
"""
_KNOWN_WORDS = frozenset(f"{_BROWSERS} {_PLATFORMS} {_FILLERS}".split())

_WORD_OR_PUNCTUATION = re.compile(r"[();]|[^\s();,]+")
# A name starts with a letter, or with digits and three letters, as "360Spider" does.
_NAME = re.compile(r"[^\W\d_][\w-]*|\d+[^\W\d_]{3}[\w-]*")
_ADDRESS = re.compile(r".*(?:://|@|\[at\]|mailto:|www\.).*")
_DOMAIN = re.compile(r"[\w.-]+\.[a-z]{2,}(?:/\D.*|/)?")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2})?|[a-z]", re.IGNORECASE)
_SOUNDS_LIKE_CRAWLER = re.compile(r"bot|crawl|spider|scrap|fetch|slurp", re.IGNORECASE)

# Why a word may be the crawler's name, from the likeliest reason to the least likely.
_AFTER_COMPATIBLE = 0
_BY_ITS_SOUND = 1
_OUTSIDE_PARENTHESES = 2
_IN_PARENTHESES = 3


def is_browser(name: str) -> bool:
    """Return whether a word is known from browsers' headers, and so is no crawler."""
    return name.lower() in _KNOWN_WORDS


def crawlers_in(header: str) -> list[str]:
    """Return the possible names, each with its version, the likeliest first."""
    ranked = sorted(_ranked_names(header), key=itemgetter(0))
    return [word for _, word in ranked]


def _ranked_names(header: str) -> Iterator[tuple[int, str]]:
    previous = ""
    for word, in_parentheses, is_device in _words(header):
        after_compatible = previous.lower() == "compatible"
        previous = word
        if not _may_be_name(word, after_compatible=after_compatible):
            continue
        if after_compatible:
            yield _AFTER_COMPATIBLE, word
        elif _SOUNDS_LIKE_CRAWLER.search(word):
            yield _BY_ITS_SOUND, word
        elif not in_parentheses:
            yield _OUTSIDE_PARENTHESES, word
        elif "/" in word or not (is_device or _LANGUAGE.fullmatch(word)):
            yield _IN_PARENTHESES, word


def _words(header: str) -> Iterator[tuple[str, bool, bool]]:
    """Yield each word, whether it is in parentheses, and whether it names a device.

    The device is the field after Android's, as in "(Linux; Android 14; Pixel 8)".
    """
    depth = 0
    fields_since_android: int | None = None
    for piece in _WORD_OR_PUNCTUATION.findall(header):
        if piece == "(":
            depth += 1
            fields_since_android = None
        elif piece == ")":
            depth = max(depth - 1, 0)
            fields_since_android = None
        elif piece == ";":
            if fields_since_android is not None:
                fields_since_android += 1
        else:
            word = piece.lstrip("+\"'[")
            if word.lower() == "android":
                fields_since_android = 0
            yield word, depth > 0, fields_since_android == 1


def _may_be_name(word: str, *, after_compatible: bool) -> bool:
    name = _NAME.match(word)
    if not name or is_browser(name[0]) or _ADDRESS.fullmatch(word):
        return False
    # A domain is taken for a contact address, unless it stands in the place of a name.
    return after_compatible or not _DOMAIN.fullmatch(word)
