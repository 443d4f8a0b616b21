"""Obeys ``noimageai``, which withholds images from AI training, but not text.

An image can have it in its own X-Robots-Tag. A page that has it speaks for the images
that it shows. The page itself is then delivered, and those images are not.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from mimetypes import guess_type

from scrapy import Request
from scrapy.http import Response, TextResponse
from w3lib.url import safe_url_string

from ..crawl.headers import header_of
from ..protocol.markup import is_markup
from ..protocol.origins import web_url
from ..reporting.text import excerpt
from .pages import directives_of, elements_of

# So many images are remembered. The one that a page showed longest ago is forgotten.
MAX_IMAGES = 100_000

_NO_IMAGE_AI = "noimageai"
# A server sends one of these types for a file that it knows nothing about.
_UNKNOWN_TYPES = ("", "application/octet-stream", "binary/octet-stream")
_IMAGE_PROPERTIES = ("og:image", "twitter:image")


class ReservedImages:
    """Owns the memory of the images whose pages have said ``noimageai``."""

    def __init__(self) -> None:
        # This maps the hash of an image's URL to the page's header or tag.
        self._reserved: OrderedDict[int, str] = OrderedDict()

    def reservation_in(
        self, request: Request, response: Response, url: str, agent: str
    ) -> str | None:
        """Return what withholds an image. For a page, take note of its images."""
        reservation = _own_reservation(response, agent)
        if _is_image(response, url):
            return reservation or self._of_its_page(request, url)
        if reservation:
            for image in _images_on(response):
                self._remember(image, reservation)
        return None

    def _of_its_page(self, request: Request, url: str) -> str | None:
        for earlier_url in [url, *request.meta.get("redirect_urls", ())]:
            reservation = self._reserved.get(_key(earlier_url))
            if reservation:
                return reservation
        return None

    def _remember(self, url: str, reservation: str) -> None:
        key = _key(url)
        self._reserved[key] = reservation
        self._reserved.move_to_end(key)
        if len(self._reserved) > MAX_IMAGES:
            self._reserved.popitem(last=False)


def _key(url: str) -> int:
    return hash(url.partition("#")[0])


def _own_reservation(response: Response, agent: str) -> str | None:
    for directive, source in directives_of(response, agent):
        if directive == _NO_IMAGE_AI:
            # Each of a page's images will keep this text in memory.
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


def _images_on(page: Response) -> Iterator[str]:
    """Yield the URLs of the page's images, as requests for them would have them."""
    if not isinstance(page, TextResponse):
        return
    for reference in _references_on(page):
        with suppress(ValueError):
            url = web_url(page.urljoin(""), reference.strip())
            if url:
                yield safe_url_string(url)


def _references_on(page: Response) -> Iterator[str]:
    for element in elements_of(page, "img", "source"):
        # Pages that load images lazily use attributes such as data-src.
        for name, value in element.items():
            if name.endswith("src"):
                yield value
            elif name.endswith("srcset"):
                yield from _candidates_in(value)
    for link in elements_of(page, "a"):
        if _has_name_of_image(link.get("href", "")):
            yield link.get("href")
    for tag in elements_of(page, "meta"):
        if tag.get("property", tag.get("name")) in _IMAGE_PROPERTIES:
            yield tag.get("content", "")


def _candidates_in(srcset: str) -> Iterator[str]:
    """Yield the URLs in a value such as "small.png 1x, large.png 2x"."""
    for candidate in srcset.split(","):
        yield candidate.strip().partition(" ")[0]
