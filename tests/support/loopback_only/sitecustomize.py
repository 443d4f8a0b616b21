"""Python imports this at start-up in every process that a test starts. See ``network.py``."""

import loopback_guard  # noqa: F401
