"""Finds the words of a browser's User-Agent header that may be a crawler's name.

No list of browsers and platforms is ever complete, so every word that is not known to be theirs counts. A word too
many does little harm, since it matters only to a file that has a group for it.
"""

import re
from collections.abc import Iterator

_BROWSERS = """applewebkit brave chrome chromium crios edg edga edge edgios electron firefox fxios gecko headlesschrome
iemobile khtml konqueror mobile mozilla msie opera opr phantomjs presto qtwebengine rv safari samsungbrowser seamonkey
trident ucbrowser version vivaldi webkit yabrowser"""
_PLATFORMS = """aarch64 amd64 android arm arm64 armv7l armv8l build cpu cros debian fedora freebsd i386 i586 i686 intel
ios ipad iphone ipod linux mac macintosh macos net clr nt openbsd os phone ppc sv1 tablet touch ubuntu unix win32 win64
windows wow64 wv x11 x64 x86 x86_64"""
_FILLERS = "a an and at by com compatible contact dot for from http https is like of or see the to with"
_KNOWN = frozenset(f"{_BROWSERS} {_PLATFORMS} {_FILLERS}".split())

_PIECE = re.compile(r"[();]|[^\s();,]+")
_NAME = re.compile(r"[^\W\d_][\w-]*|\d+[^\W\d_]{3}[\w-]*")
_ADDRESS = re.compile(r".*(?:://|@|\[at\]|mailto:|www\.).*")
_DOMAIN = re.compile(r"[\w.-]+\.[a-z]{2,}(?:/\D.*|/)?")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2})?|[a-z]", re.IGNORECASE)
_CRAWLER = re.compile(r"bot|crawl|spider|scrap|fetch|slurp", re.IGNORECASE)

# How likely a word is to be the crawler's name. The lowest is the likeliest.
_DECLARED, _SOUNDS_LIKE_ONE, _APPENDED, _IN_PARENTHESES = range(4)


def is_browser(name: str) -> bool:
    return name.lower() in _KNOWN


def crawlers_in(header: str) -> list[str]:
    """The words, each with its version, the likeliest first."""
    return [word for _, word in sorted(_ranked(header), key=lambda ranked: ranked[0])]


def _ranked(header: str) -> Iterator[tuple[int, str]]:
    depth = 0
    previous = ""
    fields_since_android = None
    for piece in _PIECE.findall(header):
        if piece in "();":
            depth = max(depth + (piece == "(") - (piece == ")"), 0)
            is_next_field = piece == ";" and fields_since_android is not None
            fields_since_android = (
                (fields_since_android or 0) + 1 if is_next_field else None
            )
            continue
        word = piece.lstrip("+\"'[")
        is_declared, previous = previous.lower() == "compatible", word
        if word.lower() == "android":
            fields_since_android = 0
        if not _may_be_name(word, is_declared=is_declared):
            continue
        if is_declared:
            yield _DECLARED, word
        elif _CRAWLER.search(word):
            yield _SOUNDS_LIKE_ONE, word
        elif not depth:
            yield _APPENDED, word
        elif "/" in word or not (
            fields_since_android == 1 or _LANGUAGE.fullmatch(word)
        ):  # Android's model is next.
            yield _IN_PARENTHESES, word


def _may_be_name(word: str, *, is_declared: bool) -> bool:
    name = _NAME.match(word)
    if not name or is_browser(name[0]) or _ADDRESS.fullmatch(word):
        return False
    return is_declared or not _DOMAIN.fullmatch(word)
