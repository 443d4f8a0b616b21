"""Tells a Redis in cluster mode, where a script may not use keys that the cluster keeps apart."""

from typing import Any


def is_cluster(client: Any) -> bool:
    """False if the server does not say. One that is down or refuses INFO is for its users to deal with."""
    if "cluster" in type(client).__name__.lower():
        return True
    try:
        return bool(client.info("cluster").get("cluster_enabled"))
    except Exception:
        return False
