"""How a pause that a host has asked for reaches other spiders and workers.

The spiders of one process share each host's clock, and so the end of the pause is noted
there. Workers share a store. What the store says is copied to the clock, so the clock
is the one place to read.
"""

from ..crawl.timing import TimeSource
from ..settings import Config
from ..stores.client import StoreClient
from .pacer import Pacer
from .pause import within_limit

# The least seconds between two questions to the store about one host.
_STORE_INTERVAL = 0.25


class SharedPauses:
    """Tells others of this crawl's pauses, and finds out about theirs."""

    def __init__(
        self, config: Config, pacer: Pacer, store: StoreClient | None, time: TimeSource
    ) -> None:
        self._config = config
        self._clock_of = pacer.clock
        self._time = time
        self._store: StoreClient | None = None
        if store and store.shared:
            self._store = store

    def announce(self, host: str, seconds: float) -> None:
        self._clock_of(host).pause(seconds)
        if self._store and seconds:
            self._store.pause(host, seconds)

    def may_have_pause(self, host: str) -> bool:
        """A quick look, which says False for nearly every request without a store."""
        return self._store is not None or self._clock_of(host).pause_left > 0

    async def ask_store(self, host: str) -> None:
        """Bring the host's clock up to date with the other workers' pauses."""
        clock = self._clock_of(host)
        if self._store and self._time.now() > clock.store_asked_at + _STORE_INTERVAL:
            clock.pause(await self._store.pause_left(host))
            clock.store_asked_at = self._time.now()

    def seconds_left(self, host: str) -> float:
        """Return what is left of the longest pause that anyone has announced."""
        seconds = self._clock_of(host).pause_left
        if not seconds:
            return 0
        return within_limit(self._config, seconds)
