"""What a response's headers and meta tags ask of crawlers."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from scrapy.http import HtmlResponse, Response, TextResponse

from ..crawl.headers import header_of
from ..protocol.agents import tokens_of
from ..protocol.directives import is_addressed, read_directives
from ..protocol.usage import AI_TRAIN, refused_in_header

_TDM = "tdm-reservation"


def directives_of(response: Response, agent: str) -> Iterator[tuple[str, str]]:
    """Each directive for ``agent``, with the header or tag that has it."""
    tokens = set(filter(None, tokens_of(agent).lower().split(",")))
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
    """The header or tag that withholds the response from one of the purposes. No other can take that back."""
    usage = header_of(response.headers, b"Content-Usage").strip()
    if usage and not refused_in_header(usage).isdisjoint(purposes):
        return f"Content-Usage: {usage}"
    if AI_TRAIN not in purposes:
        return None
    header = header_of(response.headers, _TDM.encode())
    if "1" in map(str.strip, header.split(",")):
        return f"{_TDM}: {header}"
    if source := next(
        (
            source
            for directive, source in directives_of(response, agent)
            if directive == "noai"
        ),
        None,
    ):
        return source
    reserving = (
        tag
        for tag in _meta_tags(response)
        if tag[0].lower() == _TDM and tag[1].strip() == "1"
    )
    return next((_as_tag(*tag) for tag in reserving), None)


def add_wishes(response: Response, headers: Mapping[str, str]) -> None:
    """Give ``response`` those of the ``headers``, named in lower case, that ask something of crawlers."""
    for name in ("content-usage", "x-robots-tag", _TDM):
        if (
            value := headers.get(name)
        ) and value.encode() not in response.headers.getlist(name):
            response.headers.appendlist(name, value.split("\n"))


def elements_of(response: Response, *names: str) -> Iterator[Any]:
    is_xhtml = b"xhtml" in (response.headers.get(b"Content-Type") or b"").lower()
    if isinstance(response, HtmlResponse) or (
        is_xhtml and isinstance(response, TextResponse)
    ):
        root = response.selector.root
        if hasattr(root, "iter"):  # not if the body turned out to be JSON
            yield from root.iter(*(f"{{*}}{name}" for name in names))


def _meta_tags(response: Response) -> Iterator[tuple[str, str]]:
    return (
        (tag.get("name", "").strip(), tag.get("content", ""))
        for tag in elements_of(response, "meta")
    )


def _as_tag(name: str, content: str) -> str:
    return f'<meta name="{name}" content="{content}">'
