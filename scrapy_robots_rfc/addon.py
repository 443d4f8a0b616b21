"""The wiring in one line: ``ADDONS = {"scrapy_robots_rfc.Addon": 100}``."""

from typing import TYPE_CHECKING, Any

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from ._scrapy.failed_start import starting
from .crawl.wiring import HOMES, check_wiring, name_of
from .reporting.log import logger

if TYPE_CHECKING:
    from typing_extensions import Self

BUILT_IN = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"
ADDON = "scrapy_robots_rfc.Addon"
MIDDLEWARE = "scrapy_robots_rfc.RobotsMiddleware"
META_MIDDLEWARE = "scrapy_robots_rfc.RobotsMetaMiddleware"
PRIORITY = HOMES["RobotsMiddleware"].priority
META_PRIORITY = HOMES["RobotsMetaMiddleware"].priority

_MIDDLEWARE_CHECK = "scrapy_robots_rfc.downloadermiddleware.presence.MiddlewareCheck"
_SUBCLASS_IS_OFF = (
    "%s is turned off, since it is a subclass of Scrapy's robots.txt middleware. "
    "To keep what it adds, base it on %s instead."
)


class Addon:
    """Turns Scrapy's robots.txt middleware off, and ours on.

    Your own entries for our middlewares are kept.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        with starting(crawler):
            check_wiring(crawler.settings)
        return cls()

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        """Scrapy calls this for a project's add-ons, before it reads a spider's."""
        expect_middleware(settings)

    def update_settings(self, settings: BaseSettings) -> None:
        _turn_off_built_in(settings)
        _turn_on(settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE, PRIORITY)
        _turn_on(settings, "SPIDER_MIDDLEWARES", META_MIDDLEWARE, META_PRIORITY)


def expect_middleware(settings: BaseSettings) -> None:
    """Have the crawl refused if its final settings leave the middleware out."""
    # A spider's own EXTENSIONS replace the project's, but not these.
    setting = "EXTENSIONS_BASE"
    entries = {**settings.getdict(setting), _MIDDLEWARE_CHECK: 0}
    # At the default rank, "scrapy crawl" would put the project's value back.
    rank = max(settings.getpriority(setting) or 0, SETTINGS_PRIORITIES["addon"])
    settings.set(setting, entries, priority=rank)


def entries_for(
    settings: BaseSettings, setting: str, component: str
) -> dict[Any, int | None]:
    """Return a setting's entries for ``component`` and its subclasses, by any path."""
    wanted = load_object(component)
    entries = settings.getdict(setting).items()
    return {key: priority for key, priority in entries if _is_a(key, wanted)}


def _turn_off_built_in(settings: BaseSettings) -> None:
    setting = "DOWNLOADER_MIDDLEWARES"
    for key, priority in entries_for(settings, setting, BUILT_IN).items():
        if priority is not None and load_object(key) is not load_object(BUILT_IN):
            logger.warning(_SUBCLASS_IS_OFF, name_of(key), MIDDLEWARE)
        _put(settings, setting, key, None)
    # Scrapy 2.14 turns its default entry off only for the same string, not for a class.
    _put(settings, setting, BUILT_IN, None)


def _turn_on(
    settings: BaseSettings, setting: str, path: str, priority: int | None
) -> None:
    if not entries_for(settings, setting, path):
        _put(settings, setting, path, priority)


def _put(
    settings: BaseSettings, setting: str, key: object, priority: int | None
) -> None:
    """Change one entry, whether the project or the command line made the setting."""
    entries = {**settings.getdict(setting), key: priority}
    rank = settings.getpriority(setting) or 0
    settings.set(setting, BaseSettings(entries, priority=rank), priority=rank)


def _is_a(key: str | type, wanted: type) -> bool:
    try:
        component = load_object(key)
    except (ImportError, NameError, ValueError, TypeError):
        # Scrapy reports such an entry, if it is enabled.
        return False
    return isinstance(component, type) and issubclass(component, wanted)
