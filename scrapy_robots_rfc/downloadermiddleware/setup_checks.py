"""Catches set-ups that would not do what their author expects."""

from logging import INFO, WARNING

from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from ..addon import BUILT_IN, META_MIDDLEWARE, META_PRIORITY, entries_for
from ..crawl.context import CrawlContext
from ..crawl.wiring import name_of
from ..reporting.errors import SetupError
from ..settings import purpose_warnings

_OFF = (
    "ROBOTSTXT_OBEY is False, so RobotsMiddleware is off and robots.txt is not obeyed"
)
_OWN_RULES_OFF = "ROBOTS_RFC_OWN_RULES is not obeyed, since ROBOTSTXT_OBEY is False"
_NO_META_MIDDLEWARE = (
    "ROBOTS_RFC_NOFOLLOW is True, but RobotsMetaMiddleware, which obeys it, is not "
    f'enabled. Add "{META_MIDDLEWARE}": {META_PRIORITY} to SPIDER_MIDDLEWARES, or use '
    "scrapy_robots_rfc.Addon."
)
_DRY_RUN = (
    "ROBOTS_RFC_DRY_RUN is True, so this crawl obeys nothing: forbidden pages are "
    "fetched, and no Crawl-delay is kept. This dry run only reports what would be "
    "blocked."
)
_OTHER_PARSER = (
    "ROBOTSTXT_PARSER is %r, but RobotsMiddleware has its own parser. "
    "See ROBOTS_RFC_DIALECT."
)
_BUILT_IN_IS_ON = (
    "Scrapy's own robots.txt middleware is on too, so sites are asked twice and it "
    'blocks what it likes. Add this to DOWNLOADER_MIDDLEWARES: "%s": None'
)
_ON_TWICE = (
    "%s is on beside its base class, so sites are asked twice. "
    "Keep one in DOWNLOADER_MIDDLEWARES."
)
_NEVER_CALLED = (
    "%s.%s is never called: only Scrapy's own middleware has it. "
    "Override process_request instead."
)
_METHODS_OF_THE_BUILT_IN = ("process_request_2", "robot_parser")


def report_off(context: CrawlContext) -> None:
    context.log.say(INFO, _OFF)
    if context.config.own_rules:
        context.log.say(WARNING, _OWN_RULES_OFF)


def check_settings(context: CrawlContext) -> None:
    settings = context.crawler.settings
    if context.config.nofollow and not _has_meta_middleware(settings):
        raise SetupError(_NO_META_MIDDLEWARE)
    if context.config.dry_run:
        context.log.say(WARNING, _DRY_RUN)
    for warning in purpose_warnings(context.config):
        context.log.say(WARNING, "%s", warning)
    parser = settings["ROBOTSTXT_PARSER"]
    default = default_settings.ROBOTSTXT_PARSER
    if parser != default and parser is not load_object(default):
        context.log.say(WARNING, _OTHER_PARSER, parser)


def check_middlewares(context: CrawlContext, ours: object) -> None:
    """Call this once all downloader middlewares have been built."""
    for other in context.scrapy.middlewares:
        if isinstance(other, load_object(BUILT_IN)):
            context.log.say(WARNING, _BUILT_IN_IS_ON, name_of(type(other)))
        elif other is not ours and isinstance(other, type(ours)):
            context.log.say(WARNING, _ON_TWICE, name_of(type(other)))
    for method in _METHODS_OF_THE_BUILT_IN:
        if hasattr(ours, method):
            context.log.say(WARNING, _NEVER_CALLED, name_of(type(ours)), method)


def _has_meta_middleware(settings: BaseSettings) -> bool:
    entries = entries_for(settings, "SPIDER_MIDDLEWARES", META_MIDDLEWARE)
    return any(priority is not None for priority in entries.values())
