"""Catches set-ups that would not do what their author expects."""

from logging import WARNING

from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from .ledger import Ledger

BUILT_IN = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"
MIDDLEWARE = "scrapy_robots_rfc.RobotsMiddleware"
META_MIDDLEWARE = "scrapy_robots_rfc.RobotsMetaMiddleware"
PRIORITY = 100
META_PRIORITY = 650


def entries_for(settings: BaseSettings, setting: str, component: str) -> dict[object, int | None]:
    """The entries of a setting that name ``component`` or a subclass, by any path."""
    wanted = load_object(component)
    return {key: priority for key, priority in settings.getdict(setting).items() if _is_a(key, wanted)}


def require_meta_middleware(settings: BaseSettings) -> None:
    if all(priority is None for priority in entries_for(settings, "SPIDER_MIDDLEWARES", META_MIDDLEWARE).values()):
        raise ValueError(
            "ROBOTS_RFC_NOFOLLOW is True, but RobotsMetaMiddleware, which obeys it, is not enabled. Add "
            f'"{META_MIDDLEWARE}": {META_PRIORITY} to SPIDER_MIDDLEWARES, or use scrapy_robots_rfc.Addon.'
        )


def warn_of_built_in(ledger: Ledger) -> None:
    if ledger.crawler.get_downloader_middleware(RobotsTxtMiddleware):
        message = "Scrapy's own robots.txt middleware is on too, so sites are asked twice and it blocks what it "
        ledger.log.say(WARNING, message + 'likes. Add this to DOWNLOADER_MIDDLEWARES: "%s": None', BUILT_IN)
    parser = ledger.crawler.settings["ROBOTSTXT_PARSER"]
    if parser not in (default_settings.ROBOTSTXT_PARSER, load_object(default_settings.ROBOTSTXT_PARSER)):
        message = "ROBOTSTXT_PARSER is %r, but RobotsMiddleware has its own parser. See ROBOTS_RFC_DIALECT."
        ledger.log.say(WARNING, message, parser)


def _is_a(key: str | type, wanted: type) -> bool:
    try:
        component = load_object(key)
    except (ImportError, NameError, ValueError, TypeError):  # Scrapy reports it, if it is enabled
        return False
    return isinstance(component, type) and issubclass(component, wanted)
