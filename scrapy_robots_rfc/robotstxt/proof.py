"""``response.meta["robots_rfc"]``: why a response was allowed, and by which copy of robots.txt."""

from ..protocol.agents import main_token
from ..protocol.copies import NO_COPY, Copy
from ..protocol.verdict import EXEMPT, Verdict

PROOF = "robots_rfc"  # the meta key

Proof = dict[str, str | int | None]


def proof_of(name: str, verdict: Verdict = EXEMPT, copy: Copy = NO_COPY) -> Proof:
    """Plain JSON, and a new dict each time: a spider may keep it and change it."""
    return {
        "reason": verdict.reason.value,
        "line_number": verdict.line_number,
        "line_text": verdict.line_text,
        "agent": main_token(name),
        "robots_url": copy.robots_url,
        "status": copy.status,
        "sha256": copy.sha256,
        "fetched_at": copy.fetched_at,
    }
