"""Which User-agent lines speak to a crawler (RFC 9309 2.2.1)."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from unicodedata import normalize

from .browsers import crawlers_in, is_browser
from .dialect import Profile
from .encoding import BLANK, text_of
from .globs import glob_test

BROWSER = "mozilla"

_BROWSER_PRODUCTS = frozenset(
    {
        BROWSER,
        "applewebkit",
        "chrome",
        "chromium",
        "safari",
        "gecko",
        "firefox",
        "version",
        "mobile",
        "edg",
        "opr",
    }
)
_LETTER = r"\w\u0300-\u036f\u0900-\u0e4e"  # with the accents and vowel signs that are no letters by themselves
# Chinese and Japanese put no space between a Latin name and a remark on it.
_NAME = rf"[A-Za-z0-9_-]*[A-Za-z](?=[\u3040-\u9fff])|[{_LETTER}-]+"
_PRODUCT = rf"(?P<product>(?P<name>{_NAME})(?:/[^\s;()]*)?)"
_LEADING = re.compile(_PRODUCT)
_BROWSERS_START = re.compile(rf"[{BLANK}]*{BROWSER}(?![\w-])", re.IGNORECASE)
_COMPATIBLE = re.compile(rf"compatible;\s*{_PRODUCT}", re.IGNORECASE)
_WORD_OR_PARENTHESIS = re.compile(r"[()]|[^\s()]+")
_BARE_NAME = re.compile(rf"[{_LETTER}-][{_LETTER}.-]*(?:/[^\s;(),]*)?")
_MAX_AGENT = 1000  # characters. Normalising a run of accents takes time in the square of its length
_MAX_NAMES = 8  # in one header
_PLAIN_TOKEN = re.compile(r"[A-Za-z_-]*")


def product_token(agent: str) -> str:
    """The crawler's name in a name or a whole User-Agent header; empty if there is none."""
    product = _product(agent)
    return product["name"] if product else ""


@lru_cache(maxsize=256)
def names_in(agent: str) -> tuple[str, ...]:
    """The crawler's names, the likeliest first: those of a list, as in "MyBot,Family", or those in a browser's header.

    The commas of a whole header separate nothing.
    """
    names = tuple(name for part in agent.split(",") if (name := part.strip()))
    if names and all(map(_BARE_NAME.fullmatch, names)):
        return names
    return (_names_in_header(agent) if is_browsers_header(agent) else ()) or (agent,)


def is_browsers_header(agent: str) -> bool:
    return _BROWSERS_START.match(agent) is not None


def main_token(agent: str) -> str:
    """The product token of the crawler's likeliest name."""
    return product_token(names_in(agent)[0])


def names_only_a_browser(agent: str) -> bool:
    return is_browsers_header(agent) and is_browser(main_token(agent))


def _names_in_header(header: str) -> tuple[str, ...]:
    by_token: dict[str, str] = {}
    for word in crawlers_in(normalize("NFC", header[:_MAX_AGENT])):
        if product := _LEADING.match(word):
            by_token.setdefault(product["name"].lower(), product["product"])
    return tuple(by_token.values())[:_MAX_NAMES]


def tokens_of(agent: str) -> str:
    """The product tokens of all the crawler's names, which read a file as ``agent`` does."""
    return ",".join(map(product_token, names_in(agent)))


def join_names(agents: Iterable[str]) -> str:
    """The reverse of ``names_in``, for names or whole headers. Raises ValueError if one of them names no crawler."""
    products = [_product(name) for agent in agents for name in names_in(agent)]
    if None in products:
        raise ValueError("one of them has no name")
    return ",".join(
        product["product"].partition(",")[0] for product in products if product
    )


def _product(agent: str) -> re.Match[str] | None:
    if not agent.isascii():
        agent = normalize("NFC", agent[:_MAX_AGENT].lstrip(BLANK))
    leading = _LEADING.match(agent.lstrip())
    if leading and leading["name"].lower() == BROWSER:
        return _COMPATIBLE.search(agent) or _added_product(agent) or leading
    return leading


def _added_product(header: str) -> re.Match[str] | None:
    depth = 0
    for word in _WORD_OR_PARENTHESIS.findall(header):
        if word in "()":
            depth = depth + 1 if word == "(" else max(depth - 1, 0)
        elif not depth:
            product = _LEADING.match(word)
            if product and product["name"].lower() not in _BROWSER_PRODUCTS:
                return product
    return None


def is_star(value: str, profile: Profile) -> bool:
    if value[:1] != "*":
        return False
    return value[1:2] in " \t\v\f" or (
        profile.repair_encoding and text_of(value, profile.charset)[1:2] in BLANK
    )


@lru_cache(maxsize=256)
def identify(agent: str, globs: bool, plain_tokens: bool) -> str:
    """All that matching needs of ``agent``, so that headers which mean the same share their rules."""
    if plain_tokens:
        return agent.lower() if agent.isascii() else agent
    product = _product(agent)
    return product["product" if globs else "name"].lower() if product else ""


def name_test(identity: str, profile: Profile) -> Callable[[str], bool]:
    """A test of whether a User-agent value names the crawler that ``identify`` described."""
    if profile.plain_tokens:
        return lambda value: (
            _PLAIN_TOKEN.findall(value[: len(identity) + 1])[0].lower() == identity
        )
    if not identity:
        return lambda value: False
    if profile.agent_globs:
        fits = glob_test(identity)
        return lambda value: fits(text_of(value, profile.charset))
    return lambda value: (
        (identity in value.lower() or not value.isascii())
        and _names(value, identity, profile)
    )


def _names(value: str, identity: str, profile: Profile) -> bool:
    """A file that gives a whole header names the crawler in it too, as that crawler reads its own header."""
    text = text_of(value, profile.charset)
    return product_token(text).lower() == identity or (
        is_browsers_header(text) and main_token(text).lower() == identity
    )
