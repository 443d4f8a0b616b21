"""Classes that the package gives in place of a component that it cannot give.

An import that fails has no crawler, so it could only end in a traceback. A stand-in
waits until Scrapy builds it, and then stops the crawl as any other slip does.
"""

from collections.abc import Iterable
from typing import NoReturn

from scrapy.crawler import Crawler

from .._scrapy.changes import is_too_old, needs_newer_scrapy
from .._scrapy.failed_start import starting
from ..reporting.errors import SetupError
from .wiring import HOMES, PACKAGE, likeliest, no_such_component


def stand_in_for(name: str, public_names: Iterable[str]) -> type | None:
    """Return None unless the name is a component's, misspelt or on too old a Scrapy."""
    if name in HOMES:
        if is_too_old():
            return _refusing(name, needs_newer_scrapy())
        return None
    if likeliest(name, public_names) in HOMES:
        return _refusing(name, no_such_component(f"{PACKAGE}.{name}"))
    return None


def _refusing(name: str, message: str) -> type:
    class StandIn:
        def __init__(self, *args: object, **kwargs: object) -> None:
            raise SetupError(message)

        @classmethod
        def from_crawler(cls, crawler: Crawler, *_: object, **__: object) -> NoReturn:
            with starting(crawler):
                raise SetupError(message)

    StandIn.__name__ = StandIn.__qualname__ = name
    return StandIn
