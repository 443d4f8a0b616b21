"""The pieces of HTML that several sections use."""

from collections.abc import Iterable
from html import escape

from ..text import printable


def text(unsafe: str) -> str:
    return escape(printable(unsafe))


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"“{text(name)}”" for name in names)


def left_out(what: str, where: str = "") -> str:
    return f'<p class="note">Left out{where}: {what}.</p>'


def number_cell(number: int, label: str = "") -> str:
    """A narrow screen has no room for the headings, and shows the label instead."""
    if label:
        return f'<td class="number" data-label="{label}">{number:,}</td>'
    return f'<td class="number">{number:,}</td>'


def number_heading(label: str) -> str:
    return f'<th class="number">{label}</th>'
