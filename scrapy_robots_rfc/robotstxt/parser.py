"""Shows a site's rules to the handlers of Scrapy's ``robots_parsed`` signal."""

from scrapy.crawler import Crawler
from scrapy.robotstxt import RobotParser
from scrapy.utils.python import to_unicode

from .._scrapy.handlers import Client
from ..settings import Config, read_config
from .site import Site, from_file
from .verdicts import judge


class ScrapyParser(RobotParser):
    """A view of one Site, with the interface of Scrapy's own parsers."""

    def __init__(self, site: Site, config: Config) -> None:
        self._site = site
        self._config = config

    @classmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> "ScrapyParser":
        config = read_config(crawler.settings)
        return cls(from_file(robotstxt_body, config), config)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        agent = to_unicode(user_agent)
        verdict = judge(self._site, to_unicode(url), agent, self._config, Client())
        return verdict.allowed

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        return self._site.group(to_unicode(user_agent)).delay
