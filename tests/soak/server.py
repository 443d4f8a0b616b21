"""Serves a world on loopback from one thread, and logs every request as it arrives."""

import asyncio
import gzip
import json
import math
import re
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from .world import LONG_OUTAGES, Origin

# A "moved" origin redirects the first of these paths to the second.
ROBOTS_PATHS = ("/robots.txt", "/rules")
RETRY_AFTER = 3  # seconds
# Once in so many pages, a "limited" origin refuses all pages for RETRY_AFTER seconds.
PAGES_PER_SPELL = 25


class Hit(NamedTuple):
    """A request that has arrived."""

    time: float
    origin: Origin
    path: str
    # This is the X-Download header, which the spider makes unique for each download.
    download: str
    # If the site as a whole refused the request, this is its Retry-After, or 0 if it
    # sent none.
    retry_after: int | None = None

    @property
    def url(self):
        return self.origin.url + self.path

    @property
    def page(self):
        return self.origin.pages[self.path]


class Server:
    """Gives each origin of the world a port and a URL, and starts to serve them."""

    def __init__(self, world):
        self.log = []
        self.pages_asked = 0
        self._outage_ends_by_kind = dict.fromkeys(LONG_OUTAGES, math.inf)
        self._answers_by_origin = Counter()
        self._spell_ends_by_origin = {}
        self._tries_by_page = Counter()
        self._robots_tries_by_origin = Counter()
        self._unused_sockets = []
        self._loop = asyncio.new_event_loop()
        for origin in world.origins:
            _, port = self._socket_for(origin).getsockname()
            origin.url = f"http://{origin.host}:{port}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def _socket_for(self, origin):
        if origin.kind == "refusing":
            # Nothing listens on this socket. It keeps other programs off the port.
            unused = socket.socket()
            unused.bind((origin.host, 0))
            self._unused_sockets.append(unused)
            return unused
        starting = asyncio.start_server(partial(self._serve, origin), origin.host, 0)
        return self._loop.run_until_complete(starting).sockets[0]

    def begin_run(self):
        """Make the first tries at a "shaky" robots.txt fail again."""
        self._robots_tries_by_origin = Counter()

    def end_outage(self, kind, by):
        """End one of the LONG_OUTAGES no later than the monotonic time ``by``."""
        self._outage_ends_by_kind[kind] = min(self._outage_ends_by_kind[kind], by)

    def end_all_outages(self):
        for kind in LONG_OUTAGES:
            self.end_outage(kind, by=0)

    async def _serve(self, origin, reader, writer):
        reply = partial(_reply, writer, origin.keeps_alive)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                head = await reader.readuntil(b"\r\n\r\n")
                hit = self._record(origin, head.decode())
                if origin.kind == "hanging":
                    await reader.read()
                elif hit.retry_after is not None:
                    _refuse(hit, reply)
                elif hit.path in ROBOTS_PATHS:
                    await self._robots_txt(origin, hit.path, reply)
                else:
                    self._page(hit.page, reply)
        writer.close()

    def _record(self, origin, head):
        path = head.split()[1]
        download = re.search(r"X-Download: (\S+)", head)[1]
        retry_after = self._retry_after(origin, path)
        hit = Hit(time.monotonic(), origin, path, download, retry_after)
        self.log.append(hit)
        return hit

    def _retry_after(self, origin, path):
        """Decide whether the site refuses a request. See ``Hit.retry_after``."""
        is_page = path not in ROBOTS_PATHS
        if time.monotonic() < self._outage_ends_by_kind.get(origin.kind, 0):
            if origin.kind == "late" and not is_page:
                return RETRY_AFTER
            if origin.kind == "down" and not is_page:
                return 0
            if origin.kind == "overloaded" and is_page:
                return 0
        if origin.kind == "limited" and is_page and self._is_over_limit(origin):
            return RETRY_AFTER
        return None

    def _is_over_limit(self, origin):
        now = time.monotonic()
        if now < self._spell_ends_by_origin.get(origin, 0):
            return True
        self._answers_by_origin[origin] += 1
        # The first spell comes early, so that an origin with few pages has one too.
        if self._answers_by_origin[origin] % PAGES_PER_SPELL == 3:
            self._spell_ends_by_origin[origin] = now + RETRY_AFTER
            return True
        return False

    async def _robots_txt(self, origin, path, reply):
        body = origin.robots_txt.encode()
        tries = self._robots_tries_by_origin[origin]
        self._robots_tries_by_origin[origin] += 1
        if origin.kind == "slow":
            await asyncio.sleep(0.4)
        if tries < len(origin.outages):
            reply(origin.outages[tries], body)
        elif origin.kind == "moved" and path == "/robots.txt":
            reply("301", headers="Location: /rules\r\n")
        elif origin.kind == "gzip":
            reply("200", gzip.compress(body), "Content-Encoding: gzip\r\n")
        elif origin.kind == "missing":
            reply("404", body)
        else:
            reply("200", body)

    def _page(self, page, reply):
        tries = self._tries_by_page[page]
        self._tries_by_page[page] += 1
        self.pages_asked += 1
        body = json.dumps([[link.url, link.is_file] for link in page.links]).encode()
        if tries < len(page.failures):
            reply(page.failures[tries], body)
        elif page.redirect:
            reply("302", headers=f"Location: {page.redirect.url}\r\n")
        else:
            reply("200", body)


def _refuse(hit, reply):
    headers = ""
    if hit.retry_after:
        headers = f"Retry-After: {hit.retry_after}\r\n"
    if hit.path in ROBOTS_PATHS:
        reply("503", headers=headers)
    else:
        reply("429", headers=headers)


def _reply(writer, keep_alive, status, body=b"", headers=""):
    """Send a response. ``status`` is an HTTP status, or one of the world's FAILURES."""
    if status == "reset":
        writer.close()
        return
    headers += f"Content-Length: {len(body)}\r\n"
    if not keep_alive:
        headers += "Connection: close\r\n"
    is_cut = status == "cut"
    if is_cut:
        status = "200"
        # A crawler that took this for a whole robots.txt would allow everything.
        body = body[:1]
    head = f"HTTP/1.1 {status} X\r\nContent-Type: text/plain\r\n{headers}\r\n"
    writer.write(head.encode() + body)
    if is_cut or not keep_alive:
        writer.close()
