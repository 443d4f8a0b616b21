"""The error that keeps a crawl from starting, for a reason that its user can mend."""

from scrapy.exceptions import UsageError


class SetupError(UsageError, ValueError):
    """Its message is one line that says what to write, so it needs no traceback.

    A program catches it as a ValueError. A ``scrapy`` command prints the message of a
    UsageError that reaches it, and ``_scrapy/failed_start.py`` deals with the others.
    """
