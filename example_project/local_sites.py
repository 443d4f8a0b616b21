"""Two small sites to crawl: a shop, and a blog that asks for a delay.

Run this file to serve them.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

SHOP_ROBOTS = """\
User-agent: *
Content-Signal: search=yes, ai-train=no
Disallow: /cart
Disallow: /account/
Allow: /account/help
Disallow: /*?sort=

Sitemap: /sitemap.xml
"""
BLOG_ROBOTS = """\
User-agent: *
Crawl-delay: 0.5
Disallow: /drafts/
Disallow: /api/
"""
PRODUCTS = ["/products/kettle", "/products/teapot", "/products/cup"]
# Every page ends with links such as real pages have, which lead to no new page here.
FOOTER = """
<a href="mailto:shop@example.com">Write to us</a>
<a href="tel:+15550100">Call us</a>
<a href="javascript:void(0)">Menu</a>
<a href="">Reload</a>
<a name="footer">Footer</a>
<a href="#top">Top</a>
<a href="https://partner.example/">Our partner</a>
<a href="http://[bad">A broken link</a>
"""


def page(*links: str, extra: str = "") -> str:
    anchors = "".join(f'<a href="{link}">{link}</a>' for link in links)
    return f"<!DOCTYPE html><html>{anchors}{extra}{FOOTER}"


def shop_pages(shop: str, blog: str) -> dict[str, str]:
    entries = "".join(f"<url><loc>{shop}{path}</loc></url>" for path in PRODUCTS)
    home = [
        *PRODUCTS,
        "/?sort=price",
        "/?sort=name",
        "/account/orders",
        "/account/help",
        "/forum",
        f"{blog}/",
    ]
    pages = {
        "/robots.txt": SHOP_ROBOTS,
        "/sitemap.xml": f'<?xml version="1.0"?><urlset>{entries}</urlset>',
        "/": page(*home, extra='<a rel="nofollow" href="/advert">advert</a>'),
        "/account/help": page(extra='<meta name="robots" content="noindex">'),
    }
    for path in PRODUCTS:
        product = path.removeprefix("/products/")
        pages[path] = page("/", f"/cart?add={product}")
    return pages


def blog_pages() -> dict[str, str]:
    posts = ["/posts/1", "/posts/2", "/posts/3", "/api/posts"]
    return {
        "/robots.txt": BLOG_ROBOTS,
        "/": page(*posts, "/drafts/4"),
        **dict.fromkeys(posts, page("/")),
    }


def content_type(path: str) -> str:
    if path.endswith(".txt"):
        return "text/plain"
    if path.endswith(".xml"):
        return "text/xml"
    return "text/html"


def start(port: int, pages: dict[str, str]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", content_type(self.path))
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

        def log_message(self, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


@contextmanager
def serving(shop_port: int = 0, blog_port: int = 0) -> Iterator[str]:
    """Serve both sites, and yield the shop's URL."""
    # The shop's pages link to both sites, so they are made once the ports are known.
    pages: dict[str, str] = {}
    with start(shop_port, pages) as shop, start(blog_port, blog_pages()) as blog:
        url = f"http://127.0.0.1:{shop.server_port}"
        # A delay holds for a whole host, so the blog goes by another name.
        pages.update(shop_pages(url, f"http://localhost:{blog.server_port}"))
        yield url
        shop.shutdown()
        blog.shutdown()


if __name__ == "__main__":
    with serving(8309, 8310) as shop_url, suppress(KeyboardInterrupt):
        print(f"The shop is at {shop_url}. Ctrl-C stops it.", flush=True)
        Event().wait()
