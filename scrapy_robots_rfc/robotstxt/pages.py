"""Reads what a response's own headers and meta tags ask of crawlers."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scrapy.http import HtmlResponse, Response, TextResponse

from ..crawl.headers import header_of
from ..protocol.agents import tokens_of
from ..protocol.directives import is_addressed, read_directives
from ..protocol.usage import AI_TRAIN, refused_in_header, refused_in_signal

# With this header or tag, a page reserves the rights of text and data mining.
_TDM = "tdm-reservation"
_HEADERS_FOR_CRAWLERS = ("content-signal", "content-usage", "x-robots-tag", _TDM)


def directives_of(response: Response, agent: str) -> Iterator[tuple[str, str]]:
    """Yield each directive for ``agent``, with the header or tag that has it."""
    tokens = set(tokens_of(agent).lower().split(","))
    tokens.discard("")
    for raw in response.headers.getlist(b"X-Robots-Tag"):
        header = raw.decode("latin-1")
        for directive in read_directives(header, tokens):
            yield directive, f"X-Robots-Tag: {header}"
    for name, content in _meta_tags(response):
        if is_addressed(name, tokens):
            for directive in read_directives(content, tokens):
                yield directive, _as_tag(name, content)


def reservation_in(
    response: Response, agent: str, purposes: Collection[str]
) -> str | None:
    """Return a header or tag that withholds the response from one of the purposes.

    No other header or tag can take such a reservation back.
    """
    usage = header_of(response.headers, b"Content-Usage").strip()
    if usage and not refused_in_header(usage).isdisjoint(purposes):
        return f"Content-Usage: {usage}"
    signal = header_of(response.headers, b"Content-Signal").strip()
    if signal and not refused_in_signal(signal).isdisjoint(purposes):
        return f"Content-Signal: {signal}"
    if AI_TRAIN in purposes:
        return _reservation_of_training(response, agent)
    return None


def _reservation_of_training(response: Response, agent: str) -> str | None:
    header = header_of(response.headers, _TDM.encode())
    if any(value.strip() == "1" for value in header.split(",")):
        return f"{_TDM}: {header}"
    for directive, source in directives_of(response, agent):
        if directive == "noai":
            return source
    for name, content in _meta_tags(response):
        if name.lower() == _TDM and content.strip() == "1":
            return _as_tag(name, content)
    return None


def add_wishes(response: Response, headers: Mapping[str, str]) -> None:
    """Give ``response`` those of a browser's ``headers`` that are meant for crawlers.

    A browser has the names in lower case, and puts each value on a line of its own.
    """
    for name in _HEADERS_FOR_CRAWLERS:
        value = headers.get(name)
        if value and value.encode() not in response.headers.getlist(name):
            response.headers.appendlist(name, value.split("\n"))


def elements_of(response: Response, *names: str) -> Iterator[Any]:
    """Yield the lxml elements with these names, if the response is HTML or XHTML."""
    content_type = response.headers.get(b"Content-Type") or b""
    is_html = isinstance(response, HtmlResponse) or b"xhtml" in content_type.lower()
    if not (is_html and isinstance(response, TextResponse)):
        return
    root = response.selector.root
    # The root is no element if the body has turned out to be JSON.
    if hasattr(root, "iter"):
        in_any_namespace = ["{*}" + name for name in names]
        yield from root.iter(*in_any_namespace)


def _meta_tags(response: Response) -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each meta tag."""
    for tag in elements_of(response, "meta"):
        yield tag.get("name", "").strip(), tag.get("content", "")


def _as_tag(name: str, content: str) -> str:
    return f'<meta name="{name}" content="{content}">'
