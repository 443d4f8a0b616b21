"""Leases, with which workers that share a Redis take turns.

A lease is the right to do one thing, such as fetching a site's robots.txt, while no
other worker does. It runs out unless it is renewed, so a worker that dies holds the
others up only briefly. The store's thread does the renewing, because a slow callback
can stall the reactor for longer than a lease lasts.
"""

import secrets
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ..crawl.waiters import Waiter
from .records import SharedStore

if TYPE_CHECKING:
    from .client import StoreClient

# A lease that is not renewed runs out after so many seconds.
LEASE = 3.0
RENEW_EVERY = LEASE / 4


class Lease:
    """One lease, which this worker holds or would like to."""

    def __init__(
        self, client: "StoreClient", held: "HeldLeases", name: str, seconds: float
    ) -> None:
        self._client = client
        self._held = held
        self.name = name
        self.seconds = seconds
        self.owner = secrets.token_hex(8)
        self.released = False

    def claim(self) -> Waiter[float | None]:
        """Try to take the lease. The result is one of these:

        - 0, if the lease is ours until ``release``. Every claim succeeds while the
          store is down.
        - The seconds until the lease is free, if the pause after it is still running.
        - None, if another worker holds the lease.
        """
        return self._client.call(partial(self._held.claim, self), fallback=0)

    def release(self, pause: float = 0) -> None:
        """Let go, if the lease is ours. Nobody can claim it for ``pause`` seconds."""
        self.released = True
        self._client.call(partial(self._held.release, self, pause), fallback=None)


class HeldLeases:
    """Owns the leases that this worker holds. Only the store's thread calls it."""

    def __init__(self, store: SharedStore) -> None:
        self._store = store
        self._leases: set[Lease] = set()

    def claim(self, lease: Lease) -> float | None:
        result = self._store.claim(lease.name, lease.owner, lease.seconds)
        if result == 0:
            self._leases.add(lease)
        return result

    def release(self, lease: Lease, pause: float) -> None:
        self._store.release(lease.name, lease.owner, pause)

    def renew(self) -> None:
        # ``release`` is not called while the store is down, so the flag decides.
        self._leases = {lease for lease in self._leases if not lease.released}
        if not self._leases:
            return
        terms = [(lease.name, lease.owner, lease.seconds) for lease in self._leases]
        # The next call to the store meets the same trouble, and reports it.
        with suppress(Exception):
            self._store.renew(terms)
