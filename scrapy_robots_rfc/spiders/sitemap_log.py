"""Words the warnings of the sitemap spider, and keeps them from flooding the log."""

from collections import defaultdict
from collections.abc import Callable

from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError

from ..crawl.errors import RobotsDenied
from ..protocol.access import is_outage
from ..protocol.sitemaps import HTML_PAGE, too_large
from ..reporting.text import loggable, without_paths
from .search import Problem, Search

# So many of a site's problems are named. The others are only counted.
MAX_PROBLEMS = 10

# A site need not have a sitemap at a usual path. These say that it has none.
_ABSENT = ("answers HTTP 404", "answers HTTP 410", HTML_PAGE)
# Scrapy has no one exception for a response that is too large. Its messages have these.
_SIZE_WORDS = ("download max size", "DOWNLOAD_MAXSIZE")


def bad_status(url: str, response: Response) -> Problem:
    return Problem(url, f"answers HTTP {response.status}", is_outage(response.status))


def failed_download(url: str, error: BaseException, max_bytes: int) -> Problem:
    if isinstance(error, HttpError):
        return bad_status(url, error.response)
    if isinstance(error, RobotsDenied):
        return Problem(url, f"is not fetched. {error}")
    if any(words in str(error) for words in _SIZE_WORDS):
        return Problem(url, too_large(max_bytes))
    cause = loggable(without_paths(str(error))) or type(error).__name__
    return Problem(url, f"cannot be fetched: {cause}", may_pass=True)


class SitemapLog:
    """Owns what has been said of each site.

    ``warn`` gets a line, and whether a later try might do better.
    """

    def __init__(self, warn: Callable[[str, bool], None]) -> None:
        self._warn = warn
        self._said: defaultdict[tuple[str, bool], set[Problem]] = defaultdict(set)

    def problem(self, site: str, problem: Problem) -> None:
        # Lasting problems must not crowd out the news that a second run would help.
        said = self._said[site, problem.may_pass]
        if problem in said or len(said) == MAX_PROBLEMS:
            return
        said.add(problem)
        line = f"The sitemap {_worded(problem)}."
        if len(said) == MAX_PROBLEMS:
            line += " Further such sitemaps of this site are only counted."
        self._warn(line, problem.may_pass)

    def problems_of(self, search: Search) -> None:
        """A search keeps its problems back, so that it has one line if it fails."""
        for problem in search.problems:
            is_absent = problem.url in search.guesses and problem.what in _ABSENT
            if not (is_absent or problem.is_remark):
                self.problem(search.site, problem)

    def no_urls(self, search: Search) -> None:
        problems = search.problems
        tried = [_worded(problem) for problem in problems[:MAX_PROBLEMS]]
        if len(problems) > MAX_PROBLEMS:
            # The last steps are named even after a long index.
            tried[-3:] = map(_worded, problems[-3:])
            tried.insert(-3, f"{len(problems) - MAX_PROBLEMS:,} more gave nothing")
        self._warn(
            f"Found no URL in the sitemaps of {search.site}: {'; '.join(tried)}.",
            any(problem.may_pass for problem in problems),
        )


def _worded(problem: Problem) -> str:
    return f"{loggable(problem.url)} {problem.what}".removesuffix(".")
