"""The errors with which we fail a request.

Pickles and a stats key contain the path of this module, so it must not move.
"""

from typing import Any

from scrapy.exceptions import IgnoreRequest

from ..protocol.verdict import Verdict
from ..reporting.blocks import explain


class RobotsDenied(IgnoreRequest):
    """The request is forbidden, and ``verdict`` says why.

    It was not sent. If only its response showed that it is forbidden, that is withheld.
    """

    def __init__(self, verdict: Verdict, why: str = "") -> None:
        self.verdict = verdict
        self._why = why or explain(verdict, f"gave the verdict {verdict.reason}")
        super().__init__(f"Forbidden by robots.txt: {self._why}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verdict, self._why)


class RobotsUnreachable(Exception):
    """The request failed, since its site was given up in an outage.

    To Scrapy this is a download error, and no IgnoreRequest. Our stats and reports
    list it beside the refusals, with the reason "unreachable".
    """

    def __init__(self, verdict: Verdict, why: str = "") -> None:
        self.verdict = verdict
        self._why = why or explain(verdict, "was unreachable")
        super().__init__(f"Gave up on the site: {self._why}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verdict, self._why)
