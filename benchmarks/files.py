"""Seeded robots.txt files, and URLs to check against them."""

import random
import re
import string
from collections.abc import Callable
from itertools import count

from w3lib.url import safe_url_string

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
    return rng.choice(
        ["/*?{}=", "/*/{}", "/*.{}$", f"/{rng.choice(SECTIONS)}/*{{}}"]
    ).format(word(rng))


def ordinary_file(rng: random.Random, rules: int) -> bytes:
    lines = [
        "# robots.txt",
        f"User-agent: {word(rng)}",
        "Disallow: /",
        "",
        "User-agent: *",
    ]
    for _ in range(rules):
        rule = wildcard_rule(rng) if rng.random() < 0.15 else prefix_rule(rng)
        lines.append(f"{'Allow' if rng.random() < 0.1 else 'Disallow'}: {rule}")
    return "\n".join([*lines, "Sitemap: https://example.com/sitemap.xml"]).encode()


def filled(
    line: Callable[[int], str], head: str = "User-agent: *\n", size: int = LIMIT
) -> bytes:
    """As many lines as fit in ``size`` bytes."""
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
    """One in three is made from a rule of the file."""
    rules, paths = rules_in(body), []
    for _ in range(number):
        path = f"/{rng.choice(SECTIONS)}/{word(rng)}-{word(rng)}{rng.choice(['', '/', '.html', '?page=2'])}"
        if rules and rng.random() < 1 / 3:
            rule = rng.choice(rules).replace("*", word(rng))
            path = rule[:-1] if rule.endswith("$") else rule + word(rng)
        paths.append(safe_url_string(f"http://h{path}").removeprefix("http://h"))
    return paths
