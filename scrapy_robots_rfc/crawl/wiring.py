"""Catches set-ups that would not do what their author expects."""

from logging import INFO, WARNING
from typing import TYPE_CHECKING, Any

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from ..protocol.usage import near_misses

if TYPE_CHECKING:
    from .context import CrawlContext

BUILT_IN = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"
MIDDLEWARE = "scrapy_robots_rfc.RobotsMiddleware"
META_MIDDLEWARE = "scrapy_robots_rfc.RobotsMetaMiddleware"
PRIORITY = 100
META_PRIORITY = 650
NEAR_MISS = "ROBOTS_RFC_PURPOSES has %r, which sites are not known to use, so it may block nothing. Did you mean %r?"

_DRY_RUN = (
    "ROBOTS_RFC_DRY_RUN is True, so this crawl obeys nothing: forbidden pages are fetched, and no Crawl-delay is kept. "
    "This dry run only reports what would be blocked."
)
_HOOKS_OF_THE_BUILT_IN = ("process_request_2", "robot_parser")


def entries_for(
    settings: BaseSettings, setting: str, component: str
) -> dict[Any, int | None]:
    """The entries of a setting that name ``component`` or a subclass, by any path."""
    wanted = load_object(component)
    return {
        key: priority
        for key, priority in settings.getdict(setting).items()
        if _is_a(key, wanted)
    }


def name_of(entry: object) -> str:
    return (
        f"{entry.__module__}.{entry.__qualname__}"
        if isinstance(entry, type)
        else str(entry)
    )


def report_off(context: "CrawlContext") -> None:
    context.log.say(
        INFO,
        "ROBOTSTXT_OBEY is False, so RobotsMiddleware is off and robots.txt is not obeyed",
    )
    if context.config.own_rules:
        context.log.say(
            WARNING, "ROBOTS_RFC_OWN_RULES is not obeyed, since ROBOTSTXT_OBEY is False"
        )


def check_settings(context: "CrawlContext") -> None:
    settings = context.crawler.settings
    if context.config.nofollow and not _is_enabled(
        settings, "SPIDER_MIDDLEWARES", META_MIDDLEWARE
    ):
        raise ValueError(
            "ROBOTS_RFC_NOFOLLOW is True, but RobotsMetaMiddleware, which obeys it, is not enabled. Add "
            f'"{META_MIDDLEWARE}": {META_PRIORITY} to SPIDER_MIDDLEWARES, or use scrapy_robots_rfc.Addon.'
        )
    if context.config.dry_run:
        context.log.say(WARNING, _DRY_RUN)
    for written, meant in near_misses(context.config.purposes):
        context.log.say(WARNING, NEAR_MISS, written, meant)
    parser = settings["ROBOTSTXT_PARSER"]
    if parser not in (
        default_settings.ROBOTSTXT_PARSER,
        load_object(default_settings.ROBOTSTXT_PARSER),
    ):
        message = "ROBOTSTXT_PARSER is %r, but RobotsMiddleware has its own parser. See ROBOTS_RFC_DIALECT."
        context.log.say(WARNING, message, parser)


def check_middlewares(context: "CrawlContext", ours: object) -> None:
    """For when all of them have been built."""
    for other in context.scrapy.middlewares:
        if isinstance(other, load_object(BUILT_IN)):
            message = "Scrapy's own robots.txt middleware is on too, so sites are asked twice and it blocks what it "
            message += 'likes. Add this to DOWNLOADER_MIDDLEWARES: "%s": None'
            context.log.say(WARNING, message, name_of(type(other)))
        elif other is not ours and isinstance(other, type(ours)):
            message = "%s is on beside its base class, so sites are asked twice. Keep one in DOWNLOADER_MIDDLEWARES."
            context.log.say(WARNING, message, name_of(type(other)))
    for hook in _HOOKS_OF_THE_BUILT_IN:
        if hasattr(ours, hook):
            message = "%s.%s is never called: only Scrapy's own middleware has it. Override process_request instead."
            context.log.say(WARNING, message, name_of(type(ours)), hook)


def _is_enabled(settings: BaseSettings, setting: str, component: str) -> bool:
    return any(
        priority is not None
        for priority in entries_for(settings, setting, component).values()
    )


def _is_a(key: str | type, wanted: type) -> bool:
    try:
        component = load_object(key)
    except (
        ImportError,
        NameError,
        ValueError,
        TypeError,
    ):  # Scrapy reports it, if it is enabled
        return False
    return isinstance(component, type) and issubclass(component, wanted)
