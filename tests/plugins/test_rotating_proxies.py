"""scrapy-rotating-proxies, with a pool of proxies on loopback."""

import pytest
from w3lib.http import basic_auth_header

from ..support.crawling import OURS, Crawl, crawls
from ..support.redis_server import free_port
from ..support.sites import PRIVATE, ROBOTS, smallest_gap

NEEDS = ["rotating_proxies"]
ROTATING = {
    "DOWNLOADER_MIDDLEWARES": {
        **OURS,
        "rotating_proxies.middlewares.RotatingProxyMiddleware": 610,
        "rotating_proxies.middlewares.BanDetectionMiddleware": 620,
    }
}


@pytest.mark.parametrize("file", [PRIVATE, 404])
@crawls
async def test_dead_proxies_in_the_pool_cost_no_page(serve, file):
    site = serve()
    good = [serve(file) for _ in range(2)]
    pool = [proxy.url for proxy in good] + [
        f"127.0.0.1:{free_port()}" for _ in range(3)
    ]
    crawl = await Crawl(
        [*site.numbered(10), f"{site.url}/private"],
        ROTATING_PROXY_LIST=pool,
        **ROTATING,
    )
    assert crawl.fetched == site.numbered(10) + (
        site.urls("/private") if file == 404 else []
    )
    assert (site.log, crawl.reasons) == ([], [] if file == 404 else ["rule"])


@crawls
async def test_each_proxy_gets_its_own_password_and_the_sites_delay_holds_across_them(
    serve,
):
    site = serve()
    proxies = [serve(f"{PRIVATE}Crawl-delay: 0.1") for _ in range(3)]
    pool = [proxy.url.replace("//", f"//me:{proxy.port}@") for proxy in proxies]
    await Crawl(site.numbered(8), ROTATING_PROXY_LIST=pool, **ROTATING)
    assert sorted(path for proxy in proxies for path in proxy.paths) == [
        *site.numbered(8),
        site.url + ROBOTS,
    ]
    for proxy in proxies:
        own = basic_auth_header("me", str(proxy.port)).decode()
        assert all(hit.headers["Proxy-Authorization"] == own for hit in proxy.log)
    assert smallest_gap(*proxies) >= 0.1
