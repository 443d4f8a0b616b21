"""Detects a Redis in cluster mode, which neither the store nor the queue can use.

Their scripts work on several keys at once, and a cluster may keep those keys on
different servers.
"""

from typing import Any


def is_cluster(client: Any) -> bool:
    if "cluster" in type(client).__name__.lower():
        return True
    try:
        return bool(client.info("cluster").get("cluster_enabled"))
    except Exception:
        # The server is down or refuses INFO. That is no reason to stop the crawl, and
        # the caller's own commands will meet any real trouble.
        return False
