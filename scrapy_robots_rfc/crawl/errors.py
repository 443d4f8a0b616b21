"""How a request that is not sent fails."""

import scrapy
from scrapy.exceptions import IgnoreRequest

from ..protocol.verdict import Verdict
from ..reporting.blocks import explain


def describe_change(change: str) -> str:
    """The message for a Scrapy that is not as a crawl needs it."""
    return (
        f"scrapy-robots-rfc cannot obey robots.txt on Scrapy {scrapy.__version__}, so the crawl stops: {change}. "
        "Unless your project replaces that part of Scrapy, upgrade scrapy-robots-rfc or go back to an older Scrapy."
    )


class RobotsDenied(IgnoreRequest):
    """The request was not sent, since it is forbidden. ``verdict`` says why."""

    def __init__(self, verdict: Verdict, why: str = "") -> None:
        self.verdict = verdict
        self._why = why or explain(verdict, f"gave the verdict {verdict.reason}")
        super().__init__(f"Forbidden by robots.txt: {self._why}")

    def __reduce__(self) -> tuple[type["RobotsDenied"], tuple[Verdict, str]]:
        return type(self), (self.verdict, self._why)


class RobotsUnreachable(Exception):
    """The request failed, since its site was given up in an outage. This is a download error, and no refusal."""

    def __init__(self, verdict: Verdict, why: str = "") -> None:
        self.verdict = verdict
        self._why = why or explain(verdict, "was unreachable")
        super().__init__(f"Gave up on the site: {self._why}")

    def __reduce__(self) -> tuple[type["RobotsUnreachable"], tuple[Verdict, str]]:
        return type(self), (self.verdict, self._why)
