"""Has Scrapy's commands show a SetupError as one line, with no traceback.

A command such as ``scrapy crawl`` drops the Task of its crawl. So an error at start-up
is nobody's to handle, and asyncio logs its traceback. This module handles it in the
command's place. Whoever else waits for the Task still gets the error.

On another reactor than asyncio's, the crawl is a Deferred that a component cannot
reach. Twisted then prints the traceback, and the message is its last line.
"""

import asyncio
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from scrapy.crawler import Crawler

from ..reporting.errors import SetupError
from ..reporting.log import logger
from .changes import report_failed_start


@contextmanager
def starting(crawler: Crawler) -> Iterator[None]:
    """Use this around the building of a component."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, SetupError) and _is_left_to_asyncio(crawler):
            _watch_task(crawler)
        report_failed_start(crawler)
        raise


def _is_left_to_asyncio(crawler: Crawler) -> bool:
    # The command line imports all of Scrapy's commands, and a program imports none.
    if "scrapy.commands.crawl" not in sys.modules:
        return False
    # The shell, which has no spider yet, and "scrapy robots" get the error and show it.
    if crawler.spider is None:
        return False
    return not type(crawler.spider).__module__.startswith("scrapy_robots_rfc.commands")


def _watch_task(crawler: Crawler) -> None:
    # "scrapy fetch" gives the spider a start of its own, and has only this one crawl.
    start = getattr(crawler.spider, "start", None)
    is_fetch = getattr(start, "__module__", None) == "scrapy.commands.fetch"
    # This raises if the reactor has no event loop.
    with suppress(RuntimeError):
        task = asyncio.current_task()
        if task:
            task.add_done_callback(partial(_on_done, is_fetch=is_fetch))


def _on_done(task: "asyncio.Task[object]", *, is_fetch: bool) -> None:
    """The event loop logs any other error that this raises, with its traceback."""
    try:
        task.result()
    except SetupError as error:
        _show(error)
        # On Scrapy 2.14, that command would exit with 0.
        if is_fetch:
            sys.exit(1)


def _show(error: SetupError) -> None:
    logger.error("%s", error)
    # With LOG_FILE or --nolog, the command would otherwise end without a word.
    if not any(map(_shows_errors_on_stderr, logging.root.handlers)):
        print(error, file=sys.stderr)


def _shows_errors_on_stderr(handler: logging.Handler) -> bool:
    stream = getattr(handler, "stream", None)
    return stream is sys.stderr and handler.level <= logging.ERROR
