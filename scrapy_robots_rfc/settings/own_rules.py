"""Reads ROBOTS_RFC_OWN_RULES, and refuses any line that would not do what it says."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from ..protocol.dialect import LEAST_BYTES
from ..protocol.encoding import text_of, utf8, with_lf
from ..protocol.lines import Source
from ..protocol.lint.own import first_problem
from ..protocol.own_rules import EVERY_HOST, Entry, OwnRules, own_source
from ..protocol.user_files import codec_of
from ..reporting.text import loggable
from . import values
from .values import BadPart, shown

# This limit is for the rules of one host.
MAX_OWN_BYTES = LEAST_BYTES


def read_own_rules(value: object) -> OwnRules:
    entries = []
    for key, lines in _pairs(value):
        host = _host(key)
        entries.append((host, _entry(f"[{shown(key)}]", lines)))
    return OwnRules.of(entries)


def _pairs(value: Any) -> Iterable[tuple[object, object]]:
    """Return each key of the setting with its value."""
    if values.is_json_object(value):
        try:
            # JSON may name a host twice, and a dict would keep only the last entry.
            return list(json.loads(value, object_pairs_hook=tuple))
        except ValueError as error:
            raise BadPart(f" is not valid JSON: {error}.") from None
    if not value:
        return []
    values.require(isinstance(value, Mapping))
    return list(value.items())


def _host(key: object) -> str:
    if key == EVERY_HOST:
        return EVERY_HOST
    try:
        return values.host(key)
    except ValueError:
        raise BadPart(
            f" has the key {shown(key)}, "
            f"but it accepts {EVERY_HOST!r} and {values.HOST_NAMES}."
        ) from None


def _entry(where: str, lines: object) -> Entry:
    """Read one host's rules. ``where`` names the entry in a message."""
    if isinstance(lines, PurePath):
        where += f", the file {loggable(str(lines))}"
        body = _read_file(where, Path(lines))
    else:
        body = utf8(_joined(where, lines))
    if len(body) > MAX_OWN_BYTES:
        raise BadPart(f"{where} is longer than the limit of {MAX_OWN_BYTES:,} bytes.")
    source = own_source(_in_utf8(where, body))
    _refuse_mistakes(where, source)
    return Entry(source)


def _read_file(where: str, path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            body = file.read(MAX_OWN_BYTES + 1)
    except OSError as error:
        raise BadPart(f"{where}, cannot be read: {error.strerror}.") from None
    if not body:
        raise BadPart(f"{where}, is empty. If it is meant to be, put a comment in it.")
    return body


def _in_utf8(where: str, body: bytes) -> bytes:
    """In a guessed encoding, a rule might never match, and nobody would be told."""
    try:
        return body.decode(codec_of(body)).encode()
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        number = with_lf(before).count("\n") + 1
        raise BadPart(
            f"{where}, line {number}, is not {error.encoding.upper()}. "
            "Save the rules as UTF-8."
        ) from None


def _joined(where: str, lines: object) -> str:
    if isinstance(lines, str):
        return lines
    if isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines):
        return "\n".join(lines)
    raise BadPart(
        f"{where} is {shown(lines)}, "
        "but it accepts lines of robots.txt, or a pathlib.Path to them."
    )


def _refuse_mistakes(where: str, source: Source) -> None:
    problem = first_problem(source)
    if not problem:
        return
    number, message = problem
    octets = source.text.split("\n")[number - 1]
    line = loggable(text_of(octets).strip())
    raise BadPart(
        f'{where}, line {number}, would not do what it says: "{line}". '
        f"{loggable(message)}"
    )
