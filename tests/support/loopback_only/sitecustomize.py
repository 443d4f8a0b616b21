"""Every Python process that a test starts imports this first. See ``network.py``."""

import loopback_guard  # noqa: F401
