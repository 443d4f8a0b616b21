"""robots.txt for Scrapy, as RFC 9309 asks. The names here are public; all else is private."""

from . import signals
from .addon import Addon
from .crawl.errors import RobotsDenied
from .middleware import RobotsMiddleware
from .nofollow import RobotsMetaMiddleware, page_directives
from .protocol.dialect import Dialect
from .protocol.robots import Record, RobotsTxt, Rules, Sitemap
from .protocol.verdict import Reason, Verdict
from .sites.spider_robots import SpiderRobots
from .spiders import RobotsAwareSpider, RobotsSitemapSpider
from .waiting.queue import RobotsPriorityQueue
from .waiting.redis_queue import RobotsRedisQueue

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
    "Rules",
    "Sitemap",
    "SpiderRobots",
    "Verdict",
    "page_directives",
    "signals",
]
