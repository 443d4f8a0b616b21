"""Takes the URLs out of one sitemap, by the spider's filter."""

from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from ..protocol.robots import RobotsTxt
from ..protocol.sitemaps import Document, Entry, location, read_sitemap
from ..reporting.text import loggable
from .search import Problem

# A whole sitemap may have no more entries than this. So a file with more bad ones is
# junk, and would only take time.
MAX_BAD_ENTRIES = 50_000


class Listing:
    """Owns the counts of one sitemap's entries, which are taken before the filter.

    Making one raises ``Unreadable`` if the response is no sitemap.
    """

    def __init__(
        self, response: Response, max_bytes: int, is_on_site: Callable[[str], bool]
    ) -> None:
        self._url = response.url
        self._is_on_site = is_on_site
        self.is_robots_txt = urlsplit(response.url).path.endswith("/robots.txt")
        if self.is_robots_txt:
            lines = RobotsTxt.parse(response.body).sitemaps
            entries = ({"loc": line.url} for line in lines)
            self._document = Document(entries, is_index=True)
        else:
            self._document = read_sitemap(response.body, max_bytes)
        self.is_index = self._document.is_index
        self.valid = 0
        self.bad = 0
        self._first_bad = ""
        self._has_url_to_crawl = False
        self._is_read = False
        self._last_written = ""
        self._last_url: str | None = None

    def urls(self, spider: SitemapSpider) -> Iterator[str]:
        """The filter gets each "loc" as it is written, and may change it."""
        entries = self._entries()
        if not self.is_robots_txt:
            entries = iter(spider.sitemap_filter(entries))
        has_alternates = spider.sitemap_alternate_links
        for entry in entries:
            url = self._resolve(entry.get("loc") or "")
            if url:
                yield url
            if has_alternates:
                alternates = entry.get("alternate") or ()
                yield from filter(None, map(self._resolve, alternates))

    def note_bad(self, written: str) -> None:
        self.bad += 1
        self._first_bad = self._first_bad or written

    def why_no_urls(self) -> str:
        """Return "" if the sitemap has URLs, whether or not the spider wants them."""
        if self._has_url_to_crawl or not self._is_read:
            return ""
        if self.valid:
            return "lists only URLs outside allowed_domains"
        if self.bad:
            return f"lists no URLs, and {self._bad_entries()}"
        return "lists no URLs"

    def blemishes(self, url: str) -> Iterator[Problem]:
        if self.bad:
            yield Problem(url, self._bad_entries())
        if self._document.is_cut:
            yield Problem(url, "is cut short, and was read up to there", may_pass=True)

    def _entries(self) -> Iterator[Entry]:
        for entry in self._document.entries:
            written = entry.get("loc", "")
            if self._resolve(written):
                self.valid += 1
            else:
                self.note_bad(written)
                if self.bad > MAX_BAD_ENTRIES:
                    break
            if "loc" in entry:
                yield entry
        self._is_read = True

    def _resolve(self, written: str) -> str | None:
        """Most often the filter hands back the very entry that was just counted."""
        if written is self._last_written:
            return self._last_url
        url = location(self._url, written)
        if url and not self._has_url_to_crawl:
            self._has_url_to_crawl = self.is_index or self._is_on_site(url)
        self._last_written = written
        self._last_url = url
        return url

    def _bad_entries(self) -> str:
        if self.bad > MAX_BAD_ENTRIES:
            return f"was given up after {MAX_BAD_ENTRIES:,} entries without a valid URL"
        noun = "entry" if self.bad == 1 else "entries"
        text = f"has {self.bad:,} {noun} without a valid URL"
        if self._first_bad:
            text += f', such as "{loggable(self._first_bad)}"'
        return text
