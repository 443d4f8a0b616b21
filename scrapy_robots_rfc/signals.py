"""Signals, for ``crawler.signals.connect``."""

request_blocked = object()
"""Sent for each blocked request.

The arguments are ``request``, ``verdict`` and ``spider``.
"""
