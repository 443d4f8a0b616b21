"""Obeys ``noimageai``, which withholds images from AI training, but not text.

An image can have it in its own X-Robots-Tag. A page that has it speaks for its images.
The page itself is then delivered. The images that it shows are not fetched, and a URL
that it links to is withheld if that turns out to be an image.
"""

import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from mimetypes import guess_type
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response, TextResponse
from w3lib.url import safe_url_string

from ..crawl.headers import header_of
from ..crawl.marks import RESERVED_IMAGE
from ..protocol.markup import is_markup
from ..protocol.origins import web_url
from ..reporting.text import excerpt, loggable
from .pages import directives_of, elements_of

# So many URLs are remembered. A request that has been scheduled needs no memory.
MAX_URLS = 100_000

_NO_IMAGE_AI = "noimageai"
# A server sends one of these types for a file that it knows nothing about.
_UNKNOWN_TYPES = ("", "application/octet-stream", "binary/octet-stream")
_IMAGE_PROPERTIES = ("og:image", "twitter:image")
# A URL in a srcset runs to the next space. Unless it ends in a comma, a size follows.
_CANDIDATE = re.compile(r"([^\s,]\S*)(?:(?<!,)[^,]*)?")


class _Reservation(NamedTuple):
    # This quotes the header or tag, and names its page.
    text: str
    # The page shows the URL as an image. Otherwise it only links to it.
    is_shown: bool


class ReservedImages:
    """Owns the memory of the URLs on the pages that have said ``noimageai``."""

    def __init__(self) -> None:
        # The keys are hashes of URLs, with the one that was seen last at the end.
        self._reserved: OrderedDict[int, _Reservation] = OrderedDict()

    def mark(self, request: Request) -> None:
        """The request may leave the scheduler much later, or in another process."""
        reservation = self._reserved.get(_key(request.url))
        if reservation:
            request.meta[RESERVED_IMAGE] = [request.url, *reservation]

    def before_fetching(self, request: Request, url: str) -> str | None:
        """Return what withholds ``url``, if that is known to be an image."""
        reservation = self._of_its_page(request, url)
        if reservation and reservation.is_shown:
            return reservation.text
        return None

    def after_fetching(
        self, request: Request, response: Response, url: str, agent: str
    ) -> str | None:
        """Return what withholds an image. For a page, take note of its images."""
        source = _own_reservation(response, agent)
        if not _is_image(response, url):
            if source and isinstance(response, TextResponse):
                self._remember(response, f"{source} on {loggable(url)}")
            return None
        if source:
            return source
        reservation = self._of_its_page(request, url)
        return reservation.text if reservation else None

    def _of_its_page(self, request: Request, url: str) -> _Reservation | None:
        urls = [url, *request.meta.get("redirect_urls", ())]
        mark = request.meta.get(RESERVED_IMAGE)
        # A request may have inherited the mark with another request's meta.
        if mark and mark[0] in urls:
            return _Reservation(*mark[1:])
        found = (self._reserved.get(_key(each)) for each in urls)
        return next(filter(None, found), None)

    def _remember(self, page: TextResponse, text: str) -> None:
        linked = _Reservation(text, is_shown=False)
        for url in _resolved(page, _links_on(page)):
            self._reserved.setdefault(_key(url), linked)
        shown = _Reservation(text, is_shown=True)
        for url in _resolved(page, _images_on(page)):
            self._reserved[_key(url)] = shown
            self._reserved.move_to_end(_key(url))
        while len(self._reserved) > MAX_URLS:
            self._reserved.popitem(last=False)


def _key(url: str) -> int:
    return hash(url.partition("#")[0])


def _own_reservation(response: Response, agent: str) -> str | None:
    for directive, source in directives_of(response, agent):
        if directive == _NO_IMAGE_AI:
            # Each request for one of a page's images will carry this text.
            return excerpt(source)
    return None


def _is_image(response: Response, url: str) -> bool:
    content_type = header_of(response.headers, b"Content-Type").lower()
    media_type = content_type.partition(";")[0].strip()
    if media_type.startswith("image/"):
        return True
    # A page can have a name such as /wiki/File:Cat.jpg.
    if is_markup(response.body):
        return False
    if _has_name_of_image(url):
        return True
    return media_type in _UNKNOWN_TYPES and not isinstance(response, TextResponse)


def _has_name_of_image(url: str) -> bool:
    path = url.partition("#")[0].partition("?")[0]
    media_type, _ = guess_type(path.rpartition("/")[2])
    return media_type is not None and media_type.startswith("image/")


def _resolved(page: TextResponse, references: Iterator[str]) -> Iterator[str]:
    """Yield the URLs as requests for them would have them."""
    try:
        base = page.urljoin("")
    except ValueError:
        return
    for reference in references:
        # An image that a script will load often has "" or "#", which means the page.
        if reference.strip()[:1] in ("", "#"):
            continue
        with suppress(ValueError):
            url = web_url(base, reference.strip())
            if url:
                yield safe_url_string(url)


def _links_on(page: Response) -> Iterator[str]:
    for link in elements_of(page, "a"):
        yield link.get("href", "")


def _images_on(page: Response) -> Iterator[str]:
    for element in elements_of(page, "img", "source"):
        # Pages that load images lazily use attributes such as data-src.
        for name, value in element.items():
            if name.endswith("srcset"):
                yield from _candidates_in(value)
            # The src of a <source> is a video or a sound.
            elif name.endswith("src") and element.tag.endswith("img"):
                yield value
    for tag in elements_of(page, "meta"):
        if tag.get("property", tag.get("name")) in _IMAGE_PROPERTIES:
            yield tag.get("content", "")


def _candidates_in(srcset: str) -> Iterator[str]:
    """Yield the URLs in a value such as "small.png 1x, w_9,h_9/large.png 2x"."""
    for candidate in _CANDIDATE.finditer(srcset):
        yield candidate[1].rstrip(",")
