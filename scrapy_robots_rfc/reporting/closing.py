"""The log line that sums up a crawl when it closes."""

from collections import Counter

from .summary import UNREACHABLE
from .text import counted

# The kinds of site that may have rules which we were not shown.
_UNREAD = {
    "refused": "refused to show robots.txt",
    "html": "sent an HTML page for robots.txt",
}


class ClosingLine:
    """Owns the counts that the line gives."""

    def __init__(self, *, dry_run: bool) -> None:
        self._dry_run = dry_run
        self.requests_by_reason: Counter[str] = Counter()
        self.sites_by_kind: Counter[str] = Counter()
        self._left_in_queue: list[str] = []

    def note_kept(self, count: int) -> None:
        requests = counted(count, "request")
        self._left_in_queue.append(
            f"Kept for the next run, since their sites are in trouble: {requests}"
        )

    def note_unsent(self, count: int) -> None:
        requests = counted(count, "request")
        self._left_in_queue.append(
            f"Still queued at the stop, and not kept: {requests}"
        )

    def text(self, log_sums: list[str]) -> str:
        """``log_sums`` are the counts of sites that the log has left out."""
        sentences = [self._blocked(), self._given_up(), self._unread()]
        if log_sums:
            sentences.append("In all, " + ", ".join(log_sums))
        sentences += self._left_in_queue
        return ". ".join(sentence for sentence in sentences if sentence)

    def _blocked(self) -> str:
        # An outage is no refusal, so the requests that it has cost are counted apart.
        refusals = self.requests_by_reason.copy()
        refusals.pop(UNREACHABLE, None)
        verb = "dry run would have blocked" if self._dry_run else "blocked"
        requests = counted(refusals.total(), "request")
        sentence = f"robots.txt {verb} {requests}"
        if not refusals:
            return sentence
        counts = [f"{reason}: {count:,}" for reason, count in refusals.most_common()]
        return f"{sentence} ({', '.join(counts)})"

    def _given_up(self) -> str:
        count = self.requests_by_reason[UNREACHABLE]
        if not count:
            return ""
        verb = "Would have failed" if self._dry_run else "Failed"
        requests = counted(count, "request")
        return f"{verb}, since their sites were unreachable: {requests}"

    def _unread(self) -> str:
        phrases = []
        for kind, what_they_did in _UNREAD.items():
            count = self.sites_by_kind[kind]
            if count:
                phrases.append(f"{counted(count, 'site')} {what_they_did}")
        if not phrases:
            return ""
        return " and ".join(phrases) + ", which allows everything"
