"""Says where the project's crawl would not do what the command shows."""

from functools import cache
from typing import Any

from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from ..addon import META_MIDDLEWARE, MIDDLEWARE, Addon, entries_for
from ..crawl.wiring import line_for, name_of
from ..settings import read_config
from . import terminal

_ADDON = f"{Addon.__module__}.Addon"
_START_METHODS = ("process_start", "process_start_requests")


def warn_if_not_obeyed(spider: str | None, settings: Settings) -> None:
    """The command always judges by our rules, but a crawl may not."""
    config = read_config(settings)
    entries = entries_for(settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE)
    # An entry for the middleware decides, even if the add-on is on.
    if entries and not _enabled(entries):
        cause = "leave RobotsMiddleware out"
        remedy = "Give it a priority in DOWNLOADER_MIDDLEWARES, in place of None"
    elif not entries and not _enabled(entries_for(settings, "ADDONS", _ADDON)):
        cause = "leave RobotsMiddleware out"
        remedy = f"Set {line_for('Addon')}"
    elif not config.obey:
        cause = "turn RobotsMiddleware off"
        remedy = "Set ROBOTSTXT_OBEY = True"
    elif config.dry_run:
        cause = "make a dry run, which obeys nothing"
        remedy = "Set ROBOTS_RFC_DRY_RUN = False"
    else:
        return
    owner = f"the spider {spider!r}" if spider else "this project"
    _warn(
        f"the settings of {owner} {cause}, so its crawl would not keep "
        f"to these results. {remedy}"
    )


def warn_of_subclass(settings: Settings) -> None:
    ours = load_object(MIDDLEWARE)
    for entry in _enabled(entries_for(settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE)):
        if load_object(entry).process_request is not ours.process_request:
            _warn(f"{name_of(entry)} is not asked, so what it exempts is judged too")


def warn_of_spider_middlewares(settings: Settings) -> None:
    """They are not built, since some keep files or databases of their own."""
    for entry in _enabled(settings.getdict("SPIDER_MIDDLEWARES")):
        middleware = load_object(entry)
        if middleware is not load_object(META_MIDDLEWARE) and _sees_start(middleware):
            _warn(f"{name_of(entry)} is not run, though it may change the start URLs")


def _sees_start(middleware: Any) -> bool:
    if middleware.__module__.startswith("scrapy."):
        return False
    return any(hasattr(middleware, method) for method in _START_METHODS)


def _enabled(entries: dict[Any, int | None]) -> list[Any]:
    return [entry for entry, priority in entries.items() if priority is not None]


@cache
def _warn(message: str) -> None:
    """Say it once, however many crawls the command runs."""
    terminal.complain(message)
