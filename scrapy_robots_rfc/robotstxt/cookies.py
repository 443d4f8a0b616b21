"""Cookies for a request that Scrapy's cookie middleware leaves alone, so that it writes to none of the crawl's jars."""

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http.cookies import CookieJar

COOKIE = b"Cookie"


def from_jar(jar: CookieJar | None, url: str) -> list[bytes]:
    if jar is None:
        return []
    jar.add_cookie_header(probe := Request(url))
    return probe.headers.getlist(COOKIE)


def from_request(request: Request, url: str) -> list[bytes]:
    """Those of ``request.cookies`` that are for ``url``."""
    if not request.cookies:
        return []
    CookiesMiddleware().process_request(probe := Request(url, cookies=request.cookies))
    return probe.headers.getlist(COOKIE)


def add_cookies(request: Request, cookies: list[bytes]) -> None:
    """They replace those of the same name."""
    if cookies:
        pairs = b"; ".join([*request.headers.getlist(COOKIE), *cookies]).split(b"; ")
        request.headers[COOKIE] = b"; ".join(
            {pair.partition(b"=")[0]: pair for pair in pairs}.values()
        )
