"""Cookies for a request for robots.txt.

Scrapy's cookie middleware is told to leave such a request alone, so that its response
writes to none of the crawl's jars. Each list here has values of a Cookie header.
"""

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http.cookies import CookieJar

COOKIE = b"Cookie"


def from_jar(jar: CookieJar | None, url: str) -> list[bytes]:
    if jar is None:
        return []
    probe = Request(url)
    jar.add_cookie_header(probe)
    return probe.headers.getlist(COOKIE)


def from_request(request: Request, url: str) -> list[bytes]:
    """Return those of ``request.cookies`` that would be sent to ``url``."""
    if not request.cookies:
        return []
    probe = Request(url, cookies=request.cookies)
    CookiesMiddleware().process_request(probe)
    return probe.headers.getlist(COOKIE)


def add_cookies(request: Request, cookies: list[bytes]) -> None:
    """A new cookie replaces one of the same name that the request has already."""
    if not cookies:
        return
    header = b"; ".join([*request.headers.getlist(COOKIE), *cookies])
    by_name = {}
    for pair in header.split(b"; "):
        name = pair.partition(b"=")[0]
        by_name[name] = pair
    request.headers[COOKIE] = b"; ".join(by_name.values())
