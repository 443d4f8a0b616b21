"""The proof in a response's meta: why it was allowed, and by which robots.txt."""

from collections.abc import Collection

from ..protocol.agents import main_token
from ..protocol.copies import NO_COPY, Copy
from ..protocol.verdict import EXEMPT, Reason, Verdict

# The meta key. docs/archive.md describes its value.
PROOF = "robots_rfc"

Proof = dict[str, str | int | list[str] | None]


def proof_of(name: str, verdict: Verdict = EXEMPT, copy: Copy = NO_COPY) -> Proof:
    """Return plain JSON, in a new dict each time, since a spider may change it."""
    return {
        # This is the same as ``value``, without its two calls.
        "reason": verdict.reason._value_,
        "line_number": verdict.line_number,
        "line_text": verdict.line_text,
        "agent": main_token(name),
        "robots_url": copy.robots_url,
        "status": copy.status,
        "sha256": copy.sha256,
        "fetched_at": copy.fetched_at,
    }


def add_purposes(proof: Proof | None, purposes: Collection[str]) -> None:
    """Say that the response was checked for these purposes. An exempt one was not."""
    if proof and proof["reason"] != Reason.exempt.value:
        proof["purposes"] = sorted(purposes)
