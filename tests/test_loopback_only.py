"""The guard that keeps the tests on loopback.

These tests raise Python's audit events by hand, and open no socket.
"""

import subprocess
import sys

import pytest

OUTSIDE = {
    "socket.connect": (None, ("192.0.2.1", 80)),
    "socket.sendto": (None, ("2001:db8::1", 53, 0, 0)),
    "socket.bind": (None, ("", 6023)),
    "socket.getaddrinfo": ("example.com", 443, 0, 0, 0),
}


@pytest.mark.parametrize("event", OUTSIDE)
def test_a_step_beyond_loopback_is_refused_and_noted_here_and_in_a_child(
    refusals, event
):
    with pytest.raises(PermissionError):
        sys.audit(event, *OUTSIDE[event])
    code = f"import sys; sys.audit({event!r}, *{OUTSIDE[event]})"
    assert (
        "only loopback"
        in subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True
        ).stderr
    )
    assert refusals.read_text().count(event) == 2
    refusals.write_text("")
