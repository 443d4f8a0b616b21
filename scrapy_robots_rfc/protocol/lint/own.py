"""Runs the checks strictly, on the user's own rules."""

from operator import attrgetter

from ..lines import Source
from .grouping import grouping_problems, joined_groups
from .spelling import spelling_problems
from .values import value_problems


def first_problem(source: Source) -> tuple[int, str] | None:
    """Return the number of the first line to refuse, and what is wrong with it."""
    lines = source.lines()
    # If a line has several problems, the one that comes first here is reported.
    problems = [
        *spelling_problems(source, lines, strict=True),
        *grouping_problems(source, lines, strict=True),
        *value_problems(source, lines, strict=True),
        *joined_groups(lines, strict=True),
    ]
    if not problems:
        return None
    first = min(problems, key=attrgetter("line_number"))
    return first.line_number, first.message
