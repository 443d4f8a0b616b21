"""Knows the setting in which each of our components belongs, and refuses any other.

Scrapy builds whatever a setting names. A component in the wrong one would do nothing,
and the crawl would obey nothing.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..reporting.errors import SetupError
from ..reporting.text import loggable

PACKAGE = "scrapy_robots_rfc"


class Home(NamedTuple):
    setting: str
    # This is None for a setting that names one class.
    priority: int | None = None


HOMES = {
    "Addon": Home("ADDONS", 100),
    "RobotsMiddleware": Home("DOWNLOADER_MIDDLEWARES", 100),
    "RobotsMetaMiddleware": Home("SPIDER_MIDDLEWARES", 650),
    "RobotsPriorityQueue": Home("SCHEDULER_PRIORITY_QUEUE"),
    "RobotsRedisQueue": Home("SCHEDULER_QUEUE_CLASS"),
}
_SETTINGS_OF_MANY = (
    "ADDONS",
    "DOWNLOADER_MIDDLEWARES",
    "SPIDER_MIDDLEWARES",
    "EXTENSIONS",
    "ITEM_PIPELINES",
)
_SETTINGS_OF_ONE = ("SCHEDULER", "SCHEDULER_PRIORITY_QUEUE", "SCHEDULER_QUEUE_CLASS")


def check_wiring(settings: BaseSettings) -> None:
    """Raise SetupError if a setting names something of ours that has no place there."""
    for setting, entry in _enabled_entries(settings):
        component = _component_of(entry)
        path = name_of(entry)
        if component is None:
            if path.partition(".")[0] == PACKAGE:
                raise SetupError(no_such_component(path))
        elif HOMES[component].setting != setting:
            raise SetupError(
                f"{path} does not belong in {setting}. Remove it there, and write "
                f"{line_for(component, path)}"
            )


def no_such_component(path: str) -> str:
    """Return the message for a path in our package that a setting should not name."""
    # If none is like it, the add-on is all that most projects need.
    component = likeliest(path.rpartition(".")[2], HOMES) or "Addon"
    return (
        f"There is no component {loggable(path)}. Remove it, and write "
        f"{line_for(component)}"
    )


def likeliest(written: str, names: Iterable[str]) -> str | None:
    """Return the name that was meant, if any is near enough."""
    # Most names begin with "Robots", so that says nothing.
    by_rest = {name.lower().removeprefix("robots"): name for name in names}
    rest = written.lower().removeprefix("robots")
    similar = get_close_matches(rest, by_rest, n=1)
    if not similar:
        return None
    return by_rest[similar[0]]


def line_for(component: str, path: str = "") -> str:
    """Return the line of settings.py that turns on a component, or its subclass."""
    path = path or f"{PACKAGE}.{component}"
    setting, priority = HOMES[component]
    if priority is None:
        return f'{setting} = "{path}"'
    return f'{setting} = {{"{path}": {priority}}}'


def name_of(entry: object) -> str:
    """Return the import path of an entry, which may be a path already or a class."""
    if not isinstance(entry, type):
        return str(entry)
    if _is_ours(entry):
        return f"{PACKAGE}.{entry.__name__}"
    return f"{entry.__module__}.{entry.__qualname__}"


def our_bases(cls: type) -> list[str]:
    """Return the names of our classes that ``cls`` is or has for a base."""
    return [base.__name__ for base in cls.__mro__ if _is_ours(base)]


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(f"{PACKAGE}.")


def _enabled_entries(settings: BaseSettings) -> Iterator[tuple[str, Any]]:
    for setting in _SETTINGS_OF_MANY:
        for entry, priority in settings.getdict(setting).items():
            if priority is not None:
                yield setting, entry
    for setting in _SETTINGS_OF_ONE:
        yield setting, settings[setting]


def _component_of(entry: Any) -> str | None:
    """Return the name of our component that the entry is, or is a subclass of."""
    if isinstance(entry, str):
        module, _, name = entry.rpartition(".")
        if module == PACKAGE:
            return name if name in HOMES else None
        # To import a project's module early could install the wrong reactor. If it has
        # a subclass of ours, that calls for this check when Scrapy builds it.
        if module in sys.modules or module.startswith(f"{PACKAGE}."):
            with suppress(ImportError, NameError):
                entry = load_object(entry)
    if isinstance(entry, type):
        for name in our_bases(entry):
            if name in HOMES:
                return name
    return None
