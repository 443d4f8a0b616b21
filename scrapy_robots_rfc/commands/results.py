"""What ``scrapy robots check`` prints, and its exit code."""

from typing import NamedTuple

from ..protocol.agents import product_token
from ..protocol.verdict import Reason, Verdict
from ..reporting.blocks import WRONG_FORMAT, explain
from . import terminal
from .history import Archived
from .inputs import BadInput

ALLOWED, BLOCKED, TROUBLE = range(3)  # exit codes; the highest counts


class Result(NamedTuple):
    url: str
    verdict: Verdict
    agent: str
    group: str | None
    fetch: str
    archived: Archived | None = None


class Results:
    """Owns the results that wait to be shown in order, and the exit code so far."""

    def __init__(self, total: int, code: int, *, as_json: bool) -> None:
        self._total, self._code, self._as_json = total, code, as_json
        self._waiting: dict[int, list[Result]] = {}
        self._shown = 0
        self._progress = terminal.Progress(total)

    def begin(self) -> None:
        self._progress.draw(0)

    def add(self, position: int, results: list[Result]) -> None:
        """All there is for one URL."""
        self._waiting[position] = results
        while self._shown in self._waiting:
            for ready in self._waiting.pop(self._shown):
                self._progress.clear()
                self._show(ready)
            self._shown += 1
        self._progress.draw(self._shown + len(self._waiting))

    def note_trouble(self, why: str) -> None:
        self._progress.clear()
        terminal.complain(why)
        self._code = TROUBLE

    def finish(self) -> int:
        self._progress.clear()
        if self._shown < self._total:
            raise BadInput(f"stopped after {self._shown:,} of {self._total:,} URLs")
        return self._code

    def _show(self, result: Result) -> None:
        verdict, archived = result.verdict, result.archived
        code = TROUBLE if verdict.reason is Reason.unreachable else ALLOWED if verdict.allowed else BLOCKED
        self._code = max(self._code, code)
        why = f"{_why(result)} ({archived.note})" if archived else _why(result)
        if self._as_json:
            terminal.show_json(
                {
                    "url": result.url,
                    "allowed": verdict.allowed,
                    "reason": verdict.reason.value,
                    "line_number": verdict.line_number,
                    "line_text": verdict.line_text,
                    "agent": product_token(result.agent),
                    "group": result.group,
                    "explanation": why,
                    **({**archived.sighting.copy._asdict(), "stale": archived.stale} if archived else {}),
                }
            )
        else:
            terminal.show(f"{'allowed' if verdict.allowed else 'blocked'}  {result.url}  {why}")


def _why(result: Result) -> str:
    verdict = result.verdict
    if verdict.reason is Reason.exempt:
        return "the host is in ROBOTS_RFC_EXEMPT_HOSTS"
    if verdict.reason is Reason.no_rule and result.fetch.startswith(WRONG_FORMAT):
        return explain(verdict, result.fetch)
    why = "no rule forbids it" if verdict.reason is Reason.no_rule else explain(verdict, result.fetch)
    if result.group is not None:
        return f"[User-agent: {result.group}] {why}"
    return f"[no group applies] {why}" if verdict.reason is Reason.no_rule else why
