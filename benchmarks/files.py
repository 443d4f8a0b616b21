"""Seeded robots.txt files, and URLs to check against them."""

import random
import re
import string
from collections.abc import Callable
from itertools import count

from w3lib.url import safe_url_string

# RFC 9309 asks a crawler to read at least so many bytes of a file.
LIMIT = 512_000
SECTIONS = [
    "shop",
    "help",
    "forum",
    "images",
    "user",
    "search",
    "tag",
    "api",
    "print",
    "archive",
]

_RULE = re.compile(rb"^(?:dis)?allow: *(/[!-~]*)", re.IGNORECASE | re.MULTILINE)


def word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 10)))


def prefix_rule(rng: random.Random) -> str:
    return f"/{rng.choice(SECTIONS)}/{word(rng)}"


def wildcard_rule(rng: random.Random) -> str:
    section = rng.choice(SECTIONS)
    shape = rng.choice(["/*?{}=", "/*/{}", "/*.{}$", "/" + section + "/*{}"])
    return shape.format(word(rng))


def ordinary_file(rng: random.Random, rules: int) -> bytes:
    """A file that bans one crawler, and has so many rules for all others."""
    lines = [
        "# robots.txt",
        f"User-agent: {word(rng)}",
        "Disallow: /",
        "",
        "User-agent: *",
    ]
    for _ in range(rules):
        if rng.random() < 0.15:
            rule = wildcard_rule(rng)
        else:
            rule = prefix_rule(rng)
        if rng.random() < 0.1:
            lines.append(f"Allow: {rule}")
        else:
            lines.append(f"Disallow: {rule}")
    lines.append("Sitemap: https://example.com/sitemap.xml")
    return "\n".join(lines).encode()


def filled(
    line: Callable[[int], str], head: str = "User-agent: *\n", size: int = LIMIT
) -> bytes:
    """As many lines as fit in ``size`` bytes. ``line`` makes each from its number."""
    body = bytearray(head.encode())
    for number in count():
        more = f"{line(number)}\n".encode()
        if len(body) + len(more) > size:
            break
        body += more
    return bytes(body)


def rules_in(body: bytes) -> list[str]:
    return [rule.decode() for rule in _RULE.findall(body)]


def paths_for(body: bytes, rng: random.Random, number: int) -> list[str]:
    """Paths to check against a file. One in three is made from a rule of the file."""
    rules = rules_in(body)
    paths = []
    for _ in range(number):
        path = _ordinary_path(rng)
        if rules and rng.random() < 1 / 3:
            path = _path_that_matches(rng.choice(rules), rng)
        # Scrapy escapes a URL in this way before any middleware sees it.
        url = safe_url_string(f"http://h{path}")
        paths.append(url.removeprefix("http://h"))
    return paths


def _ordinary_path(rng: random.Random) -> str:
    stem = f"/{rng.choice(SECTIONS)}/{word(rng)}-{word(rng)}"
    return stem + rng.choice(["", "/", ".html", "?page=2"])


def _path_that_matches(rule: str, rng: random.Random) -> str:
    path = rule.replace("*", word(rng))
    if path.endswith("$"):
        return path.removesuffix("$")
    return path + word(rng)
