"""How a blocked request fails."""

from scrapy.exceptions import IgnoreRequest

from ..protocol.verdict import Verdict
from ..reporting.blocks import explain


class RobotsDenied(IgnoreRequest):
    """The request was not sent. ``verdict`` says why."""

    def __init__(self, verdict: Verdict, why: str = "") -> None:
        self.verdict = verdict
        self._why = why or explain(verdict, f"gave the verdict {verdict.reason}")
        super().__init__(f"Forbidden by robots.txt: {self._why}")

    def __reduce__(self) -> tuple[type["RobotsDenied"], tuple[Verdict, str]]:
        return type(self), (self.verdict, self._why)
