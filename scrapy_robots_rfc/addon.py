"""The wiring in one line: ``ADDONS = {"scrapy_robots_rfc.Addon": 100}``."""

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from .crawl import wiring
from .reporting.log import logger


class Addon:
    """Turns Scrapy's robots.txt middleware off, and ours on. Your own entries for ours are kept."""

    def update_settings(self, settings: BaseSettings) -> None:
        downloader = "DOWNLOADER_MIDDLEWARES"
        built_in = wiring.entries_for(settings, downloader, wiring.BUILT_IN)
        for key, priority in built_in.items():
            if priority is not None and load_object(key) is not load_object(
                wiring.BUILT_IN
            ):
                logger.warning(
                    "%s is turned off, since it is a subclass of Scrapy's robots.txt middleware. To keep what it adds, "
                    "base it on %s instead.",
                    wiring.name_of(key),
                    wiring.MIDDLEWARE,
                )
        # The path as a string: Scrapy 2.14 does not take a class for the entry that it has by default.
        for key in [*built_in, wiring.BUILT_IN]:
            _put(settings, downloader, key, None)
        for setting, component, priority in (
            (downloader, wiring.MIDDLEWARE, wiring.PRIORITY),
            ("SPIDER_MIDDLEWARES", wiring.META_MIDDLEWARE, wiring.META_PRIORITY),
        ):
            if not wiring.entries_for(settings, setting, component):
                _put(settings, setting, component, priority)


def _put(
    settings: BaseSettings, setting: str, key: object, priority: int | None
) -> None:
    entries = {**settings.getdict(setting), key: priority}
    rank = settings.getpriority(setting) or 0
    settings.set(setting, BaseSettings(entries, priority=rank), priority=rank)
