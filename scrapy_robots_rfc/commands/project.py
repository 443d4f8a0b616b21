"""The settings that an action runs with: the project's, a spider's, and the options."""

import argparse
from difflib import get_close_matches
from typing import Any, NamedTuple

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.conf import arglist_to_dict

from ..crawl.identity import default_header
from ..crawl.wiring import check_wiring
from ..settings import Config, read_config
from .errors import BadInput

# A person at a terminal wants to hear of an outage at once, and wants no log. These
# values override a project's and a spider's settings, and the option -s overrides them.
_COMMAND_SETTINGS: dict[str, Any] = {
    "ROBOTS_RFC_HOLD_TIMEOUT": 0,
    "LOG_ENABLED": False,
    "LOG_FILE": None,
    "LOG_STDOUT": False,
}
_COMMAND_PRIORITY = SETTINGS_PRIORITIES["cmdline"] - 1


class NamedSpider(NamedTuple):
    """The spider of --spider, with the arguments of -a."""

    spider_class: type[Spider]
    arguments: dict[str, str]


class Project(NamedTuple):
    settings: Settings
    config: Config
    spider: NamedSpider | None
    # These are the names of --agent. If there are none, ``own_agent`` is used.
    agents: list[str]
    # This is the name or header that the settings give the crawler.
    own_agent: str


def read_project(settings: Settings, opts: argparse.Namespace) -> Project:
    """Change ``settings`` as the options ask, or raise BadInput."""
    spider = None
    spider_class = None
    if opts.spider is not None:
        spider_class = _load_spider(settings, opts.spider)
        spider = NamedSpider(spider_class, _spider_arguments(opts.a or []))
        spider_class.update_settings(settings)
    settings.setdict(_COMMAND_SETTINGS, _COMMAND_PRIORITY)
    if opts.dialect is not None:
        settings.set("ROBOTS_RFC_DIALECT", opts.dialect, "cmdline")

    config = _config(settings)
    own_agent = config.user_agent or default_header(settings, spider_class)
    agents = []
    # Each --agent is read as a value of ROBOTSTXT_USER_AGENT. The last one stays set.
    for name in dict.fromkeys(opts.agent or []):
        settings.set("ROBOTSTXT_USER_AGENT", name, "cmdline")
        config = _config(settings)
        if config.user_agent:
            agents.append(config.user_agent)
    return Project(settings, config, spider, agents, own_agent)


def _config(settings: Settings) -> Config:
    try:
        check_wiring(settings)
        return read_config(settings)
    except ValueError as error:
        raise BadInput(str(error)) from None


def _load_spider(settings: Settings, name: str) -> type[Spider]:
    try:
        loader = get_spider_loader(settings)
    except Exception as error:
        raise BadInput(f"cannot load the project's spiders: {error!r}") from None
    names = loader.list()
    if name in names:
        return loader.load(name)
    if not names:
        raise BadInput(f"there is no spider {name!r}. Run this inside its project")
    likeliest = get_close_matches(name, names, n=5, cutoff=0)
    raise BadInput(f"there is no spider {name!r}, but there is: {', '.join(likeliest)}")


def _spider_arguments(pairs: list[str]) -> dict[str, str]:
    try:
        return arglist_to_dict(pairs)
    except ValueError:
        raise BadInput("-a takes NAME=VALUE") from None
