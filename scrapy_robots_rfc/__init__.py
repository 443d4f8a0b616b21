"""robots.txt for Scrapy, as RFC 9309 asks.

The names in ``__all__`` are public, and all else is private. To read the code, start at
``downloadermiddleware/``, which has the way of one request.

The components of a crawl depend on private parts of Scrapy, so a new Scrapy may break
their imports. That must stop only a crawl that uses them. It must not stop the matcher,
``scrapy list``, which imports a project's spiders, or a command that fetches nothing.
So this module imports the components when they are first asked for, and ``spiders/``
and ``commands/`` import them inside functions.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import signals
from .protocol.dialect import Dialect
from .protocol.robots import Record, RobotsTxt, Rules, Sitemap
from .protocol.verdict import Reason, Verdict

if TYPE_CHECKING:
    from .addon import Addon
    from .crawl.errors import RobotsDenied, RobotsUnreachable
    from .downloadermiddleware.middleware import RobotsMiddleware
    from .robotstxt.spider_robots import SpiderRobots
    from .scheduler.priority_queue import RobotsPriorityQueue
    from .scheduler.redis_queue import RobotsRedisQueue
    from .spidermiddleware import RobotsMetaMiddleware, page_directives
    from .spiders import RobotsAwareSpider, RobotsSitemapSpider

# The build reads the version from this line.
__version__ = "0.2.0"

# These names are imported on first use, each from its module.
_MODULES = {
    "Addon": ".addon",
    "RobotsAwareSpider": ".spiders",
    "RobotsDenied": ".crawl.errors",
    "RobotsMetaMiddleware": ".spidermiddleware",
    "RobotsMiddleware": ".downloadermiddleware.middleware",
    "RobotsPriorityQueue": ".scheduler.priority_queue",
    "RobotsRedisQueue": ".scheduler.redis_queue",
    "RobotsSitemapSpider": ".spiders",
    "RobotsUnreachable": ".crawl.errors",
    "SpiderRobots": ".robotstxt.spider_robots",
    "page_directives": ".spidermiddleware",
}

__all__ = [
    "Addon",
    "Dialect",
    "Reason",
    "Record",
    "RobotsAwareSpider",
    "RobotsDenied",
    "RobotsMetaMiddleware",
    "RobotsMiddleware",
    "RobotsPriorityQueue",
    "RobotsRedisQueue",
    "RobotsSitemapSpider",
    "RobotsTxt",
    "RobotsUnreachable",
    "Rules",
    "Sitemap",
    "SpiderRobots",
    "Verdict",
    "page_directives",
    "signals",
]


def __getattr__(name: str) -> object:
    # Tools probe a module for all sorts of names, but not for those of classes.
    if name[:1].isupper():
        from .crawl.stand_ins import stand_in_for

        stand_in = stand_in_for(name, __all__)
        if stand_in:
            return stand_in
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = import_module(_MODULES[name], __name__)
    except ImportError as error:
        missing_module = error.name or ""
        if missing_module.partition(".")[0] != "scrapy":
            raise
        from ._scrapy.changes import describe_change

        raise ImportError(describe_change(str(error))) from error
    return getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
