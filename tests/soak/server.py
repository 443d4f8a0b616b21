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

ROBOTS_PATHS = ("/robots.txt", "/rules")
RETRY_AFTER = 3  # seconds
PAGES_PER_SPELL = (
    25  # A limited site answers so many, and then refuses all for a while.
)


class Hit(NamedTuple):
    time: float
    origin: Origin
    path: str
    download: str  # the spider's stamp
    retry_after: int | None = None  # set if the site as a whole refused it


class Server:
    def __init__(self, world):
        self.log = []
        self.pages_asked = 0
        self.outage_ends = dict.fromkeys(LONG_OUTAGES, math.inf)
        self._answers = Counter()  # by origin
        self._spell_ends = {}  # by origin
        self._unused_ports = []
        self._tries = Counter()  # by page
        self._robots_tries = Counter()  # by origin, in this run
        self._loop = asyncio.new_event_loop()
        for origin in world.origins:
            if (
                origin.kind == "refusing"
            ):  # The port is ours, but nothing listens on it.
                self._unused_ports.append(unused := socket.socket())
                unused.bind((origin.host, 0))
                origin.url = f"http://{origin.host}:{unused.getsockname()[1]}"
                continue
            starting = asyncio.start_server(
                partial(self._serve, origin), origin.host, 0
            )
            port = self._loop.run_until_complete(starting).sockets[0].getsockname()[1]
            origin.url = f"http://{origin.host}:{port}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def begin_run(self):
        self._robots_tries = Counter()

    async def _serve(self, origin, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                path, download = (
                    head.split()[1],
                    re.search(r"X-Download: (\S+)", head)[1],
                )
                retry_after = self._refusal(origin, path)
                self.log.append(
                    Hit(time.monotonic(), origin, path, download, retry_after)
                )
                reply = partial(_reply, writer, origin.keeps_alive)
                if origin.kind == "hanging":
                    await reader.read()
                elif retry_after is not None:
                    headers = f"Retry-After: {retry_after}\r\n" if retry_after else ""
                    reply("503" if path in ROBOTS_PATHS else "429", headers=headers)
                elif path in ROBOTS_PATHS:
                    await self._robots_txt(origin, path, reply)
                else:
                    self._page(origin.pages[path], reply)
        writer.close()

    def _refusal(self, origin, path):
        """The Retry-After with which a site in trouble refuses the request, or 0 for none. None if it does not."""
        now, is_page = time.monotonic(), path not in ROBOTS_PATHS
        if now < self.outage_ends.get(origin.kind, 0) and is_page == (
            origin.kind == "overloaded"
        ):
            return RETRY_AFTER if origin.kind == "late" else 0
        if origin.kind != "limited" or not is_page:
            return None
        if now < self._spell_ends.get(origin, 0):
            return RETRY_AFTER
        self._answers[origin] += 1
        if self._answers[origin] % PAGES_PER_SPELL == 3:
            self._spell_ends[origin] = now + RETRY_AFTER
            return RETRY_AFTER
        return None

    async def _robots_txt(self, origin, path, reply):
        body, tries = origin.robots_txt.encode(), self._robots_tries[origin]
        self._robots_tries[origin] += 1
        if origin.kind == "slow":
            await asyncio.sleep(0.4)
        if tries < len(origin.outages):
            reply(origin.outages[tries], body)
        elif origin.kind == "moved" and path == "/robots.txt":
            reply("301", headers="Location: /rules\r\n")
        elif origin.kind == "gzip":
            reply("200", gzip.compress(body), "Content-Encoding: gzip\r\n")
        else:
            reply("404" if origin.kind == "missing" else "200", body)

    def _page(self, page, reply):
        tries = self._tries[page]
        self._tries[page] += 1
        self.pages_asked += 1
        body = json.dumps([[link.url, link.is_file] for link in page.links]).encode()
        if tries < len(page.failures):
            reply(page.failures[tries], body)
        elif page.redirect:
            reply("302", headers=f"Location: {page.redirect.url}\r\n")
        else:
            reply("200", body)


def _reply(writer, keep_alive, status, body=b"", headers=""):
    if status != "reset":
        headers += f"Content-Length: {len(body)}\r\n" + (
            "" if keep_alive else "Connection: close\r\n"
        )
        head = f"HTTP/1.1 {'200' if status == 'cut' else status} X\r\nContent-Type: text/plain\r\n{headers}\r\n"
        # What is left of a cut robots.txt would allow everything.
        writer.write(head.encode() + (body[:1] if status == "cut" else body))
    if status in ("reset", "cut") or not keep_alive:
        writer.close()
