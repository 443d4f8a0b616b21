"""Serves a world on loopback from one thread, and logs every request as it arrives."""

import asyncio
import gzip
import json
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from .world import Origin

ROBOTS_PATHS = ("/robots.txt", "/rules")


class Hit(NamedTuple):
    time: float
    origin: Origin
    path: str
    download: str  # the spider's stamp


class Server:
    def __init__(self, world):
        self.log = []
        self._tries = Counter()  # by page
        self._robots_tries = Counter()  # by origin, in this run
        self._loop = asyncio.new_event_loop()
        for origin in world.origins:
            starting = asyncio.start_server(partial(self._serve, origin), origin.host, 0)
            port = self._loop.run_until_complete(starting).sockets[0].getsockname()[1]
            origin.url = f"http://{origin.host}:{port}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def begin_run(self):
        self._robots_tries = Counter()

    async def _serve(self, origin, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                path, download = head.split()[1], re.search(r"X-Download: (\S+)", head)[1]
                self.log.append(Hit(time.monotonic(), origin, path, download))
                reply = partial(_reply, writer, origin.keeps_alive)
                if path in ROBOTS_PATHS:
                    await self._robots_txt(origin, path, reply)
                else:
                    self._page(origin.pages[path], reply)
        writer.close()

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
            reply({"missing": "404", "dead": "500"}.get(origin.kind, "200"), body)

    def _page(self, page, reply):
        tries = self._tries[page]
        self._tries[page] += 1
        body = json.dumps([[link.url, link.is_file] for link in page.links]).encode()
        if tries < len(page.failures):
            reply(page.failures[tries], body)
        elif page.redirect:
            reply("302", headers=f"Location: {page.redirect.url}\r\n")
        else:
            reply("200", body)


def _reply(writer, keep_alive, status, body=b"", headers=""):
    if status != "reset":
        headers += f"Content-Length: {len(body)}\r\n" + ("" if keep_alive else "Connection: close\r\n")
        head = f"HTTP/1.1 {'200' if status == 'cut' else status} X\r\nContent-Type: text/plain\r\n{headers}\r\n"
        # What is left of a cut robots.txt would allow everything.
        writer.write(head.encode() + (body[:1] if status == "cut" else body))
    if status in ("reset", "cut") or not keep_alive:
        writer.close()
