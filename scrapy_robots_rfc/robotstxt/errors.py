"""The exceptions of a fetch of robots.txt, and the outage that each stands for."""

from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..protocol.access import FailedFetch, Meaning, meaning_of
from ..protocol.compression import UndecodableBody
from ..reporting.text import excerpt, loggable, without_credentials, without_paths

# An error that is kept has a chain of at most this many causes.
_MAX_CAUSES = 5


class Filtered(IgnoreRequest):
    """A middleware dropped the request before it was sent."""


class DataLoss(Exception):
    """The body of the file broke off."""


class Unannounced(Exception):
    """Carries a response past Scrapy's engine.

    The engine would count the response as a page, and so against CLOSESPIDER_PAGECOUNT.
    """

    def __init__(self, response: Response) -> None:
        self.response = response


def outage_from(error: Exception, *, direct: bool) -> FailedFetch:
    """``direct`` says that the fetch has gone past the middlewares already."""
    return FailedFetch(
        _describe(error),
        filtered=isinstance(error, Filtered) and not direct,
        error=_safe_to_keep(error),
        final=_is_final(error),
    )


def _describe(error: Exception) -> str:
    if isinstance(error, UndecodableBody):
        return excerpt(f"undecodable body: {error}")
    if isinstance(error, Filtered):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    first_line = text.partition("\n")[0]
    return loggable(_without_secrets(first_line).rstrip(": "))


def _is_final(error: Exception) -> bool:
    """Whether an API has said that it will not take the request, as with Zyte's 451."""
    status = getattr(error, "status", None)
    if not isinstance(status, int):
        return False
    return meaning_of(status) in (Meaning.REFUSED, Meaning.ABSENT)


def _safe_to_keep(error: Exception) -> Exception:
    """Return the error without secrets and tracebacks.

    The error stays in the cache, where a traceback would keep responses alive. It is
    also given to errbacks, which may log it with all its causes.
    """
    text = _without_secrets(str(error))
    if text != str(error):
        error.args = (text,)
        if text != str(error):
            # This class makes its message from something other than ``args``.
            error = ConnectionError(f"{type(error).__name__}: {text}")

    # The chain of causes is cut off before the first one that has a secret.
    last: BaseException = error.with_traceback(None)
    for _ in range(_MAX_CAUSES):
        cause = last.__cause__
        if cause is None or _without_secrets(str(cause)) != str(cause):
            break
        last.__context__ = None
        last = cause.with_traceback(None)
    last.__cause__ = None
    last.__context__ = None
    return error


def _without_secrets(text: str) -> str:
    return without_paths(without_credentials(text))
