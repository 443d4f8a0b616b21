"""Builds the parts of one crawl, and takes them through its opening and closing."""

from scrapy import signals
from scrapy.utils.asyncio import CallLaterResult, call_later

from .cache import SiteCache
from .fetching import Fetcher
from .holding import Holding
from .keeping import Keeper
from .ledger import Ledger
from .lookup import Resolver
from .pacing import Pacer
from .sharing import StoreClient

_CLOSING_CHECK = 0.2  # seconds


class Machinery:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._store = StoreClient(ledger.config.store, ledger) if ledger.config.store else None
        self._watch: CallLaterResult | None = None
        self.holding = Holding(ledger)
        self.pacer = Pacer(ledger, self.holding, self._store)
        self.fetcher = Fetcher(ledger.crawler, ledger.config.max_bytes)
        resolver = Resolver(ledger, self.fetcher, self.pacer, self._store)
        self.cache = SiteCache(ledger, resolver, paced=self.pacer.enabled)
        self.keeper = Keeper(ledger, self.pacer)
        ledger.crawler.signals.connect(self.keeper.resume, signals.spider_opened)
        ledger.crawler.signals.connect(self._close, signals.spider_closed)
        ledger.open()

    def watch_for_closing(self) -> None:
        self._watch = call_later(_CLOSING_CHECK, self.watch_for_closing)
        if self.ledger.engine.closing:
            self.holding.stop()
            self.cache.wind_down()

    async def _close(self) -> None:
        if self._watch:
            self._watch.cancel()
        self.cache.close()
        self.keeper.save()
        if self._store:
            await self._store.close()
