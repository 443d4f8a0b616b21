"""What a sitemap of 50,000 URLs costs, beside Scrapy's SitemapSpider.

Both spiders run under our add-on, so the figures differ by the spider alone. They take
turns, and each figure is a median, so that other load on the machine cancels out.
"""

import gzip
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .processes import OURS, Result, check_pages, crawl
from .table import show, show_heading

URLS = 50_000
PAIRS = 5

START = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    ' xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'
    ' xmlns:xhtml="http://www.w3.org/1999/xhtml">\n'
)
# No page is fetched.
LOC = "<loc>http://127.0.0.1/shop/{0}/item?page=2&amp;size=9</loc>"
USUAL = LOC + "<lastmod>2026-05-03</lastmod><priority>0.5</priority>"
RICH = USUAL + 2 * (
    '<xhtml:link rel="alternate" hreflang="de" href="http://127.0.0.1/de/{0}"/>'
    "<image:image><image:loc>http://127.0.0.1/images/{0}.jpg</image:loc>"
    "<image:title><![CDATA[Käse & Brot]]></image:title></image:image>"
)
FILES = {
    "bare.xml": LOC,
    "usual.xml": USUAL,
    "with-images.xml.gz": RICH,
}


def write_sitemap(path: Path, entry: str) -> None:
    entries = "".join(f"<url>{entry.format(n)}</url>\n" for n in range(URLS))
    body = f"{START}{entries}</urlset>".encode()
    if path.suffix == ".gz":
        body = gzip.compress(body)
    path.write_bytes(body)


def measure(spider: str, path: Path, schedules: bool) -> Result:
    result = crawl(spider, OURS, sitemap_urls=[path.as_uri()], schedules=schedules)
    check_pages(result, URLS)
    return result


def compare(name: str, path: Path, schedules: bool) -> None:
    spiders = ("sitemap", "built_in_sitemap")
    pairs = [[measure(each, path, schedules) for each in spiders] for _ in range(PAIRS)]
    for key, label in (("cpu", f"{name}: CPU seconds"), ("peak", "  peak MB")):
        show(
            label,
            median(ours[key] for ours, _ in pairs),
            median(built_in[key] for _, built_in in pairs),
        )
        ratio = median(ours[key] / built_in[key] for ours, built_in in pairs)
        show("    ratio", ratio, target=1)


def report() -> None:
    show_heading(f"A sitemap of {URLS:,} URLs")
    with TemporaryDirectory() as folder:
        for name, entry in FILES.items():
            path = Path(folder, name)
            write_sitemap(path, entry)
            compare(f"{name}, into requests", path, schedules=False)
            compare(f"{name}, into the scheduler", path, schedules=True)
