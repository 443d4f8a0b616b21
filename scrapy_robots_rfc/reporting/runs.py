"""The runs of a job, so that the HTML report can say what its figures cover."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from time import monotonic
from time import time as unix_time
from typing import Any

# The kinds of earlier run whose figures the report lacks. They are saved in JOBDIR.
# An earlier release counted blocks, but not pages, time or purposes.
OLD_RELEASE = "old_release"
# Nothing is counted in a run without an HTML report.
NO_REPORT = "no_report"
# JOBDIR had a queue, but not our file.
NOT_SAVED = "not_saved"


@dataclass(slots=True)
class Run:
    """One spider, from its start to its close. ``started`` is in Unix seconds."""

    started: float
    seconds: float = 0
    dry_run: bool = False
    purposes: list[str] = field(default_factory=list)


class Runs:
    """Owns the record of this run, and those of the others that a report covers."""

    def __init__(self, *, dry_run: bool, purposes: Iterable[str]) -> None:
        self.current = Run(unix_time(), 0, dry_run, sorted(purposes))
        self._started = monotonic()
        self._others: list[Run] = []
        self.is_running = True
        self.gaps: set[str] = set()

    def end(self) -> None:
        self._update()
        self.is_running = False

    def _update(self) -> None:
        if self.is_running:
            self.current.seconds = monotonic() - self._started

    @property
    def counted(self) -> list[Run]:
        self._update()
        return [*self._others, self.current]

    @property
    def dry_runs(self) -> int:
        return sum(run.dry_run for run in self.counted)

    @property
    def purposes(self) -> Counter[str]:
        """In how many runs each purpose was checked."""
        return Counter(purpose for run in self.counted for purpose in run.purposes)

    @property
    def seconds(self) -> float:
        """The time in which any run was under way. Spiders may run side by side."""
        total = 0.0
        covered_up_to = 0.0
        for run in sorted(self.counted, key=lambda run: run.started):
            end = run.started + run.seconds
            total += max(end - max(run.started, covered_up_to), 0)
            covered_up_to = max(covered_up_to, end)
        return total

    def stand_for(self, parts: list["Runs"]) -> None:
        """Take the runs of several spiders in place of our own."""
        *self._others, self.current = [run for part in parts for run in part.counted]
        self.is_running = False
        for part in parts:
            self.gaps |= part.gaps

    def to_json(self, *, is_counted: bool) -> dict[str, Any]:
        runs = self.counted
        gaps = self.gaps
        if not is_counted:
            runs = self._others
            gaps = gaps | {NO_REPORT}
        return {"counted": list(map(asdict, runs)), "gaps": sorted(gaps)}

    def restore(self, saved: dict[str, Any] | None) -> None:
        """``saved`` is None for the file of an earlier release."""
        if saved is None:
            self.gaps = {OLD_RELEASE}
            return
        self._others = [Run(**fields) for fields in saved["counted"]]
        self.gaps = set(saved["gaps"])
