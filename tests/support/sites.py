"""Real HTTP servers on loopback that keep a log of what they were asked."""

import datetime
import json
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from socketserver import TCPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ROBOTS = "/robots.txt"
TDMREP = "/.well-known/tdmrep.json"
PRIVATE = "User-agent: *\nDisallow: /private\n"


class Hit(NamedTuple):
    time: float
    path: str
    headers: dict


def delayed(seconds):
    return f"{PRIVATE}Crawl-delay: {seconds}\n"


def reserving(*locations):
    """Return a tdmrep.json."""
    return json.dumps([{"location": path, "tdm-reservation": 1} for path in locations])


def reply(body="", status=200, **headers):
    def route(handler):
        data = body.encode() if isinstance(body, str) else body
        handler.send_response(status)
        for name, value in {
            "Content_Type": "text/html",
            "Content_Length": len(data),
            **headers,
        }.items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(data)

    return route


CYRILLIC = reply(
    "User-agent: *\nDisallow: /каталог/".encode("cp1251"),
    Content_Type="text/plain; charset=windows-1251",
)


def as_route(route):
    if callable(route):
        return route
    if isinstance(route, int):
        return reply(status=route)
    return reply(route)


def redirect(location, status=302):
    return reply(status=status, Location=location)


def links(*hrefs):
    return "<html>" + "".join(f'<a href="{href}">link</a>' for href in hrefs)


def in_turn(*routes):
    """Each request gets the next route, and the last one stays."""
    left = list(routes)
    return lambda handler: as_route(left.pop(0) if len(left) > 1 else left[0])(handler)


def for_a_while(seconds, route, afterwards):
    """The time runs from the first request."""
    ends = []

    def answer(handler):
        ends.append(time.monotonic() + seconds)
        as_route(route if time.monotonic() < ends[0] else afterwards)(handler)

    return answer


def depending(condition, route, otherwise):
    """``condition`` gets the request's headers."""
    return lambda handler: as_route(route if condition(handler.headers) else otherwise)(
        handler
    )


def once(condition, route):
    """Answers when the condition holds, or after 60 s so that a failing test ends."""

    def answer(handler):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            if handler.server.stopped.wait(0.01):
                return hang_up(handler)
        return as_route(route)(handler)

    return answer


def slowly(seconds, route):
    def answer(handler):
        handler.server.stopped.wait(seconds)
        as_route(route)(handler)

    return answer


def hang(handler):
    handler.server.stopped.wait(100)
    hang_up(handler)


def hang_up(handler):
    handler.close_connection = True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        site.log.append(Hit(time.monotonic(), self.path, dict(self.headers)))
        path = self.path
        # A site that is used as a proxy is asked for whole URLs.
        if path.startswith("http"):
            path = urlsplit(path).path
        route = site.routes.get(path, site.routes.get(path.partition("?")[0]))
        as_route("<html>page" if route is None else route)(self)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    """A site on which any path without a route is a page.

    A route is a body, a status, or a function that takes the request's handler.
    """

    request_queue_size = 256

    def __init__(self, host, routes, certificate=None):
        super().__init__((host, 0), _Handler)
        self.host, self.port = self.server_address
        self.routes = routes
        self.log = []
        self.stopped = threading.Event()
        self.url = f"http{'s' if certificate else ''}://{self.host}:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        TCPServer.server_bind(self)  # HTTPServer would look the address up in the DNS

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def urls(self, *paths):
        return [self.url + path for path in paths]

    def numbered(self, count, prefix="/page"):
        return [f"{self.url}{prefix}/{n}" for n in range(count)]

    @property
    def paths(self):
        return [hit.path for hit in self.log]

    @property
    def pages(self):
        return [path for path in self.paths if path != ROBOTS]

    @property
    def fetches(self):
        return self.paths.count(ROBOTS)


def smallest_gap(*sites, skip=0):
    times = sorted(hit.time for site in sites for hit in site.log)[skip:]
    return min(later - earlier for earlier, later in pairwise(times))


def write_certificate(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - day, now + day
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path
