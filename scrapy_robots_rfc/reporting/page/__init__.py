"""The HTML report: one self-contained page, for a reader who does not program.

``sites.py`` groups the summary's origins into sites, and says how each has fared. The
sections are generators of lines, in the order of ``render``. Whatever comes from a site
or a spider goes through ``markup.text``, which escapes it.
"""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from ..summary import Summary
from .blocked import blocked
from .markup import text
from .missing import missing
from .opening import opening
from .quiet import quiet
from .scope import scope
from .sites import sites_of

# The page can run no script and load nothing, even if some text escaped ``text``.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(summary: Summary, new_formats: Sequence[str] = ()) -> str:
    """``new_formats`` names the run's other reports that it began in an empty file."""
    sites = sites_of(summary)
    lines = [
        *_head(summary),
        *opening(summary, sites),
        *scope(summary, new_formats),
        *missing(summary, sites),
        *blocked(summary, sites),
        *quiet(summary, sites),
        "</body></html>\n",
    ]
    return "\n".join(lines)


def _head(summary: Summary) -> Iterator[str]:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    yield '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield f"<title>robots.txt report: {text(summary.spider)}</title>"
    yield f"<style>{style}</style></head><body>"
