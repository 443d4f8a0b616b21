"""Reads single values, given as Python objects or as text from the command line.

A reader refuses a value by raising ValueError or TypeError. The error needs no message,
since ``readers.py`` tells the user what the setting accepts.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from w3lib.url import file_uri_to_path

from ..protocol.access import MAX_LIFETIME
from ..protocol.agents import join_names, product_token
from ..protocol.dialect import Dialect, profile_of
from ..protocol.origins import canonical_host
from ..protocol.usage import PURPOSE, purpose_name
from ..reporting.files import FORMATS
from ..reporting.secrets import masked
from ..reporting.text import without_credentials
from .location import Location, redact

HOST_NAMES = "host names, without scheme, port, path or wildcard"


class BadPart(ValueError):
    """Says what is wrong with one part of a value that may be too long to show.

    The name of the setting is put directly in front of the message.
    """


def shown(value: object) -> str:
    """Return the value as a message may quote it, which is without any password."""
    if isinstance(value, str) and ("@" in value or "password" in value):
        return repr(redact(value))
    if isinstance(value, Mapping):
        # Scrapy turns a dict into BaseSettings, whose repr does not show the entries.
        value = dict(value)
    return masked(without_credentials(repr(value)))


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def flag(value: object) -> bool:
    text = str(value).lower()
    require(text in ("true", "1", "false", "0"))
    return text in ("true", "1")


def choice(value: object, choices: tuple[str, ...]) -> str:
    position = choices.index(value)
    return choices[position]


def _number(value: Any) -> float:
    require(not isinstance(value, bool))
    number = float(value)
    require(math.isfinite(number))
    return number


def whole_number(value: object, least: int) -> int:
    number = _number(value)
    require(number.is_integer() and number >= least)
    return int(number)


def timeout(value: object) -> float:
    seconds = _number(value)
    require(seconds > 0)
    return seconds


def lifetime(value: object) -> float:
    seconds = _number(value)
    require(0 < seconds <= MAX_LIFETIME)
    return seconds


def optional_seconds(value: object) -> float | None:
    if value in (None, ""):
        return None
    seconds = _number(value)
    require(seconds >= 0)
    return seconds


def status(value: object) -> int:
    code = whole_number(value, least=400)
    require(code < 500 and code != 429)
    return code


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    require(value is None or isinstance(value, str))
    if not value:
        return None
    return str(value)


def _is_json_strings(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().startswith('["')


def is_json_object(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().startswith("{")


def _items(value: object) -> list[Any]:
    """Read a list, which on the command line is written with commas or as JSON."""
    if value is None:
        return []
    if isinstance(value, str):
        # A bracket alone does not mean JSON, since an IPv6 address starts with one.
        if _is_json_strings(value) or re.fullmatch(r"\[[0-9, ]*\]", value):
            return list(json.loads(value))
        return [part.strip() for part in value.split(",") if part.strip()]
    require(not isinstance(value, Mapping | bytes))
    if isinstance(value, Iterable):
        return list(value)
    return [value]


def set_of(value: object, read_item: Callable[[Any], object]) -> frozenset[object]:
    return frozenset(read_item(item) for item in _items(value))


def host(value: object) -> str:
    require(isinstance(value, str))
    name = canonical_host(str(value).strip().strip("."))
    require(re.fullmatch(r"[a-z0-9_:.-]+", name))
    return name


def purpose(value: object) -> str:
    require(isinstance(value, str))
    name = str(value).lower()
    require(PURPOSE.fullmatch(name))
    return purpose_name(name)


def crawler_names(value: object) -> tuple[str, ...]:
    names = []
    for item in _items(value):
        require(isinstance(item, str))
        name = item.strip()
        # A whole header, or two names in one item, would match no User-agent line.
        require(name and name.partition("/")[0] == product_token(name))
        names.append(product_token(name))
    return tuple(names)


def meta_key(value: object) -> str:
    require(isinstance(value, str) and value)
    return str(value)


def agent(value: object) -> str | None:
    if isinstance(value, list | tuple) or _is_json_strings(value):
        names = [_text(name) or "" for name in _items(value)]
        return join_names(names) or None
    return _text(value)


def dialect(value: Any) -> Dialect:
    if is_json_object(value):
        value = json.loads(value)
    if isinstance(value, Mapping):
        value = Dialect(**value)
    return profile_of(value)


def reports(value: object) -> tuple[Path, ...]:
    # Text is a list if it is empty, is JSON, or has a comma after a file's extension.
    # Any other comma is part of a path.
    if isinstance(value, str) and not re.search(r"\.\w+\s*,|^\[|^$", value):
        value = [value]
    paths = [_report_path(item) for item in _items(value)]
    require(all(path.suffix.lower() in FORMATS for path in paths))
    # A file that is named twice is written once.
    by_file = {path.resolve(): path for path in paths}
    return tuple(by_file.values())


def _report_path(item: Any) -> Path:
    if isinstance(item, str) and item.startswith("file://"):
        # The percent sign of a placeholder such as %(name)s does not start an escape.
        uri = item.replace("%(", "%25(")
        return Path(file_uri_to_path(uri))
    # A scheme has two characters or more here, so that a Windows drive is not one.
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]|stdout:", str(item)):
        raise BadPart(
            f" names {shown(str(item))}, but reports are written only to local files. "
            "Give a path, and upload the file when the crawl has closed."
        )
    return Path(item).expanduser()


def store(value: object) -> Location | None:
    url = _text(value)
    if not url:
        return None
    return Location(url)


def archive(value: object) -> Path | None:
    require(value is None or isinstance(value, str | PurePath))
    if not value:
        return None
    path = str(value)
    require(not re.search(r"://|^:memory:$|\0", path))
    return Path(path).expanduser()
