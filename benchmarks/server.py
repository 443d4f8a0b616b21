"""The sites that the benchmarks crawl. Run as a module, this prints their port.

Each site has a loopback address of its own, which needs Linux. The lists of addresses
below say how the sites behave. The server is also a proxy at 127.0.0.1, through which
every host name is a healthy site. A name that begins with "large" has a robots.txt of
500 KiB.
"""

import asyncio
import random
import resource
from contextlib import suppress
from dataclasses import dataclass

from .files import filled, ordinary_file, prefix_rule


def addresses(prefix: str, count: int) -> list[str]:
    return [f"{prefix}.{n // 250}.{n % 250 + 1}" for n in range(count)]


# These sites answer at once.
HEALTHY = addresses("127.1", 200)

# These sites take HANG_SECONDS to answer for robots.txt.
HANGING = addresses("127.2", 20)
HANG_SECONDS = 6

# These two sites ask for a Crawl-delay of so many seconds.
SHORT_DELAY = "127.3.0.1"
LONG_DELAY = "127.3.0.2"
CRAWL_DELAYS = {SHORT_DELAY: 0.1, LONG_DELAY: 25}

# A fifth of these sites are in trouble: see trouble_of().
BROAD = addresses("127.4", 900)

# These sites answer after LATENCY seconds on average. Each has a robots.txt of its own,
# which forbids FORBIDDEN_FOLDER.
DISTANT = addresses("127.5", 1000)
LATENCY = 0.05
FORBIDDEN_FOLDER = "/forbidden/"

RULES = ordinary_file(random.Random(1), 30)
LARGE_RULES = filled(lambda n: f"Disallow: {prefix_rule(random.Random(n))}")
PAGE = b"<html>page"

# The server ends by itself after so many seconds, in case its parent was killed.
LIFETIME = 3600


def trouble_of(host: str) -> str | None:
    """What is wrong with one of the BROAD hosts, if anything."""
    number = int(host.rpartition(".")[2])
    return {3: "dead", 8: "silent", 13: "busy"}.get(number % 15)


@dataclass
class Site:
    """How one address answers."""

    robots_txt: bytes = RULES
    hang_seconds: float = 0
    latency: float = 0
    trouble: str | None = None

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Answer the requests of one connection until the client closes it."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                if self.trouble != "silent":
                    writer.write(await self._response(request))
        writer.close()

    async def _response(self, request: bytes) -> bytes:
        if self.latency:
            # With equal waits, the answers would reach the crawler in batches.
            await asyncio.sleep(self.latency * random.uniform(0.5, 1.5))
        status = "200 OK"
        if self.trouble == "busy":
            status = "503 Busy"
        body = await self._body(request)
        head = (
            f"HTTP/1.1 {status}\r\n"
            "Content-Type: text/html\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body

    async def _body(self, request: bytes) -> bytes:
        if b"/robots.txt" not in request:
            return PAGE
        if self.hang_seconds:
            await asyncio.sleep(self.hang_seconds)
        if b"//large" in request:
            return LARGE_RULES
        return self.robots_txt


def sites_by_host() -> dict[str, Site]:
    """Every site that listens. A dead host is left out, so it refuses connections."""
    sites = {host: Site() for host in HEALTHY}
    for host in HANGING:
        sites[host] = Site(hang_seconds=HANG_SECONDS)
    for host, delay in CRAWL_DELAYS.items():
        sites[host] = Site(RULES + f"\nCrawl-delay: {delay}".encode())
    for host in BROAD:
        trouble = trouble_of(host)
        if trouble != "dead":
            sites[host] = Site(trouble=trouble)
    last_rule = f"\nDisallow: {FORBIDDEN_FOLDER}".encode()
    for host in DISTANT:
        rules = ordinary_file(random.Random(host), 29)
        sites[host] = Site(rules + last_rule, latency=LATENCY)
    return sites


def allow_many_sockets() -> None:
    """Raise this process's limit on open files, which is often only 1,024."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


async def main() -> None:
    allow_many_sockets()
    proxy = await asyncio.start_server(Site().serve, "127.0.0.1", 0)
    port = proxy.sockets[0].getsockname()[1]
    for host, site in sites_by_host().items():
        await asyncio.start_server(site.serve, host, port)
    print(port, flush=True)
    await asyncio.sleep(LIFETIME)


if __name__ == "__main__":
    asyncio.run(main())
