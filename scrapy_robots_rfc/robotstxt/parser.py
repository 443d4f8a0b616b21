"""A site's rules in the shape that handlers of Scrapy's ``robots_parsed`` signal expect."""

from scrapy.crawler import Crawler
from scrapy.robotstxt import RobotParser
from scrapy.utils.python import to_unicode

from .._scrapy.handlers import Client
from ..settings import Config, read_config
from .site import Site, from_file
from .verdicts import judge


class ScrapyParser(RobotParser):
    """A view of one Site. It owns nothing."""

    def __init__(self, site: Site, config: Config) -> None:
        self._site = site
        self._config = config

    @classmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> "ScrapyParser":
        config = read_config(crawler.settings)
        return cls(from_file(robotstxt_body, config), config)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        return judge(
            self._site, to_unicode(url), to_unicode(user_agent), self._config, Client()
        ).allowed

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self._site.rules(to_unicode(user_agent)).crawl_delay
