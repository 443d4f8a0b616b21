"""Fetching, the per-spider cache, holding and pacing."""
