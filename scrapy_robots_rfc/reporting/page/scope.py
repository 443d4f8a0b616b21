"""Says what was checked, under which names, and which runs the figures cover."""

from collections.abc import Iterator, Sequence

from ..runs import NO_REPORT, NOT_SAVED, OLD_RELEASE, Runs
from ..summary import MAX_NAMES, UNREACHABLE, Summary
from ..text import counted
from .markup import quoted

_GAPS = {
    OLD_RELEASE: (
        "An older version ran part of the job, and counted at most its blocks: "
        "its pages and its time are missing."
    ),
    NO_REPORT: "Part of the job ran without an HTML report, and is missing.",
    NOT_SAVED: "An earlier run saved no figures, and is missing.",
}


def scope(summary: Summary, new_formats: Sequence[str]) -> Iterator[str]:
    yield '<p id="checks">'
    yield (
        "A site's robots.txt file tells crawlers which pages to leave alone, "
        "and can tell each by its name."
    )
    if summary.names:
        names = quoted(summary.names[:MAX_NAMES])
        if len(summary.names) > MAX_NAMES:
            names += " and more"
        yield f"This crawler went by {names}."
    yield from _purposes(summary.runs)
    yield "</p>"

    if len(summary.runs.counted) > 1 or summary.runs.gaps:
        yield '<p id="runs">'
        yield from _runs(summary, new_formats)
        yield "</p>"


def _purposes(runs: Runs) -> Iterator[str]:
    yield "A site can also withhold its pages from a purpose, such as training AI."
    total = len(runs.counted)
    counts = runs.purposes
    checked = []
    for purpose, count in sorted(counts.items()):
        words = f"<b>{quoted([purpose])}</b>"
        if count < total:
            words += f" (in only {count:,} of {total:,} runs)"
        elif min(counts.values()) < total:
            words += f" (in each of {total:,} runs)"
        checked.append(words)
    where = ""
    if runs.gaps:
        where = f" in the {counted(total, 'run')} counted here"
    if checked:
        yield f"Purposes checked{where}: {', '.join(checked)}."
    else:
        yield f"<b>No purposes were checked</b>{where}."
    if runs.gaps:
        yield "What the job's other runs checked is not known."


def _runs(summary: Summary, new_formats: Sequence[str]) -> Iterator[str]:
    total = len(summary.runs.counted)
    if summary.spiders > 1:
        yield f"The figures add up {total:,} runs of spiders that share this report."
    elif total > 1:
        yield f"The job was resumed, and the figures add up {total:,} of its runs."
        yield "They leave out the time between runs, and any run that was killed."
    else:
        yield "The job was resumed, and only its last run is counted in full."
    for gap, words in _GAPS.items():
        if gap in summary.runs.gaps:
            yield words
    if summary.spiders > 1:
        yield "A CSV or JSON Lines report has only the runs that wrote to its path."
    else:
        yield from _last_run(summary, new_formats)


def _last_run(summary: Summary, new_formats: Sequence[str]) -> Iterator[str]:
    """A path with ``%(time)s`` gives each run a CSV file of its own."""
    lost = summary.reasons_of_run[UNREACHABLE]
    blocks = summary.reasons_of_run.total() - lost
    share = f"The last run accounts for {blocks:,} of the blocked requests"
    if lost:
        share += f" and {lost:,} of the lost ones"
    yield f"{share}."
    for name in new_formats:
        yield f"It began a new {name} report, which has only that share."
