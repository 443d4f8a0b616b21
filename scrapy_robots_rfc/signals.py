"""Signals, for ``crawler.signals.connect``."""

request_blocked = object()
"""Sent for each blocked request, with the arguments ``request``, ``verdict`` and ``spider``."""
