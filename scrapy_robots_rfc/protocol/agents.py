"""Finds a crawler's name, and the User-agent lines that name it (RFC 9309 2.2.1).

An *agent* is what the user gives for the crawler. It is a name, a list of names such as
"MyBot,Family", or a whole User-Agent header. A *product* is a name with its version, as
in "MyBot/1.2", and a *product token* is the name alone.

Many crawlers send a browser's header with their own name somewhere inside it.
``browsers`` finds the names in such a header.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from unicodedata import normalize

from .browsers import crawlers_in, is_browser
from .dialect import Profile
from .encoding import BLANK, text_of
from .globs import glob_test

# Every browser's header starts with this name.
_MOZILLA = "mozilla"
_BROWSER_PRODUCTS = frozenset(
    {
        _MOZILLA,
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

# The two ranges add the accents and vowel signs that are no letters by themselves.
_LETTER = r"\w\u0300-\u036f\u0900-\u0e4e"
# Chinese and Japanese put no space between a Latin name and a remark on it.
_NAME = rf"[A-Za-z0-9_-]*[A-Za-z](?=[\u3040-\u9fff])|[{_LETTER}-]+"
_PRODUCT = re.compile(rf"(?P<product>(?P<name>{_NAME})(?:/[^\s;()]*)?)")
_COMPATIBLE_PRODUCT = re.compile(rf"compatible;\s*{_PRODUCT.pattern}", re.IGNORECASE)
_BROWSERS_START = re.compile(rf"[{BLANK}]*{_MOZILLA}(?![\w-])", re.IGNORECASE)
_WORD_OR_PARENTHESIS = re.compile(r"[()]|[^\s()]+")
_BARE_NAME = re.compile(rf"[{_LETTER}-][{_LETTER}.-]*(?:/[^\s;(),]*)?")
_PLAIN_TOKEN = re.compile(r"[A-Za-z_-]*")

# Normalising a run of accents takes time in the square of its length.
_MAX_AGENT_LENGTH = 1000
_MAX_NAMES_IN_HEADER = 8


def product_token(agent: str) -> str:
    """Return the crawler's name in a name or a whole header, or "" if there is none."""
    product = _product_in(agent)
    return product["name"] if product else ""


@lru_cache(maxsize=256)
def names_in(agent: str) -> tuple[str, ...]:
    """Return the crawler's names, the likeliest first.

    There can be several in a list, or in a browser's header. Any other header is
    returned whole, since its commas separate nothing.
    """
    parts = [part.strip() for part in agent.split(",")]
    listed = tuple(filter(None, parts))
    if listed and all(map(_BARE_NAME.fullmatch, listed)):
        return listed
    if is_browsers_header(agent):
        in_header = _names_in_header(agent)
        if in_header:
            return in_header
    return (agent,)


def is_browsers_header(agent: str) -> bool:
    return _BROWSERS_START.match(agent) is not None


@lru_cache(maxsize=256)
def main_token(agent: str) -> str:
    """Return the product token of the crawler's likeliest name."""
    return product_token(names_in(agent)[0])


@lru_cache(maxsize=256)
def tokens_of(agent: str) -> str:
    """Return the product tokens of all the crawler's names, joined by commas.

    As an agent, the result gets the same rules from a file as ``agent`` does.
    """
    return ",".join(map(product_token, names_in(agent)))


def names_only_a_browser(agent: str) -> bool:
    return is_browsers_header(agent) and is_browser(main_token(agent))


def join_names(agents: Iterable[str]) -> str:
    """Make one list, for ``names_in`` to read, of names or whole headers.

    Raises ValueError if one of them names no crawler.
    """
    products = []
    for agent in agents:
        for name in names_in(agent):
            product = _product_in(name)
            if product is None:
                raise ValueError("one of them has no name")
            # A comma in the version would start another name.
            products.append(product["product"].partition(",")[0])
    return ",".join(products)


def _names_in_header(header: str) -> tuple[str, ...]:
    header = normalize("NFC", header[:_MAX_AGENT_LENGTH])
    by_token: dict[str, str] = {}
    for word in crawlers_in(header):
        product = _PRODUCT.match(word)
        if product:
            by_token.setdefault(product["name"].lower(), product["product"])
    return tuple(by_token.values())[:_MAX_NAMES_IN_HEADER]


def _product_in(agent: str) -> re.Match[str] | None:
    """Find the crawler's product. It comes first, unless the header is a browser's."""
    if not agent.isascii():
        agent = normalize("NFC", agent[:_MAX_AGENT_LENGTH].lstrip(BLANK))
    first = _PRODUCT.match(agent.lstrip())
    if first and first["name"].lower() == _MOZILLA:
        return _COMPATIBLE_PRODUCT.search(agent) or _added_product(agent) or first
    return first


def _added_product(header: str) -> re.Match[str] | None:
    """Find the first product outside parentheses that is not a browser's own."""
    depth = 0
    for word in _WORD_OR_PARENTHESIS.findall(header):
        if word == "(":
            depth += 1
        elif word == ")":
            depth = max(depth - 1, 0)
        elif depth == 0:
            product = _PRODUCT.match(word)
            if product and product["name"].lower() not in _BROWSER_PRODUCTS:
                return product
    return None


def is_star(value: str, profile: Profile) -> bool:
    """Return whether a User-agent value is "*", alone or before a space."""
    if value == "*":
        return True
    if value[:1] != "*":
        return False
    if value[1] in " \t\v\f":
        return True
    return profile.repair_encoding and text_of(value, profile.charset)[1:2] in BLANK


@lru_cache(maxsize=256)
def identify(agent: str, globs: bool, plain_tokens: bool) -> str:
    """Return the crawler's *identity*, which is all that matching needs of ``agent``.

    Headers that mean the same have the same identity, and so share their rules.
    """
    if plain_tokens:
        return agent.lower() if agent.isascii() else agent
    product = _product_in(agent)
    if product is None:
        return ""
    if globs:
        return product["product"].lower()
    return product["name"].lower()


def name_test(identity: str, profile: Profile) -> Callable[[str], bool]:
    """Return a function that says whether a User-agent value names the crawler."""
    if profile.plain_tokens:
        return _plain_token_test(identity)
    if not identity:
        return _names_nobody
    if profile.agent_globs:
        return _decoded_glob_test(identity, profile.charset)
    return _product_token_test(identity, profile.charset)


def _names_nobody(value: str) -> bool:
    return False


def _plain_token_test(identity: str) -> Callable[[str], bool]:
    def names_us(value: str) -> bool:
        # One character more shows whether the token goes on after the crawler's name.
        start = value[: len(identity) + 1]
        token: str = _PLAIN_TOKEN.findall(start)[0]
        return token.lower() == identity

    return names_us


def _decoded_glob_test(identity: str, charset: str | None) -> Callable[[str], bool]:
    fits = glob_test(identity)

    def names_us(value: str) -> bool:
        return fits(text_of(value, charset))

    return names_us


def _product_token_test(identity: str, charset: str | None) -> Callable[[str], bool]:
    def names_us(value: str) -> bool:
        # Most values name other crawlers, and this rules them out cheaply.
        if identity not in value.lower() and value.isascii():
            return False
        text = text_of(value, charset)
        if product_token(text).lower() == identity:
            return True
        # A file may give a browser's whole header. That names the crawler which would
        # find its own name in the header.
        return is_browsers_header(text) and main_token(text).lower() == identity

    return names_us
