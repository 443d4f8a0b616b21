"""scrapy-poet, with Zyte API's provider against the mock of the API."""

from scrapy import Request, Spider

from ..support.crawling import Crawl, crawls
from ..support.sites import delayed, smallest_gap
from .test_zyte_api import api  # noqa: F401

NEEDS = ["scrapy_poet", "scrapy_zyte_api", "zyte_common_items"]


@crawls
async def test_a_provider_that_downloads_in_a_requests_place_takes_its_turn(
    serve,
    api,  # noqa: F811
    monkeypatch,
):
    from scrapy_poet import DummyResponse
    from web_poet import BrowserResponse

    class Provided(Spider):
        name = "provided"

        async def start(self):
            for url in self.requests:
                yield Request(url, self.parse_page)

        def parse_page(self, response: DummyResponse, page: BrowserResponse):
            pages.append(page)

    # If the provider had to wait for the request's own turn to lapse, this crawl would
    # not end.
    monkeypatch.setattr("scrapy_robots_rfc.throttle.clocks.LAPSE", 3600)
    site = serve(delayed(0.2))
    pages = []
    api.settings["ADDONS"]["scrapy_poet.Addon"] = 300
    await Crawl([*site.numbered(4), f"{site.url}/private"], Provided, **api.settings)
    assert (len(pages), len(site.pages), smallest_gap(site) >= 0.2) == (4, 4, True)
