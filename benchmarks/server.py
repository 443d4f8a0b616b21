"""Sites on loopback for the crawl benchmarks, in a process of their own. Needs Linux's 127.x.y.z addresses.

The address says how a site behaves: 127.1.x.y is healthy, 127.2.x.y hangs on robots.txt, and 127.3.0.N asks
for a delay of N tenths of a second. It is also a proxy, for which every host is healthy, and one named large... has
a robots.txt of 500 KiB. Of the hosts 127.4.x.y, a fifth are in trouble.
"""

import asyncio
import random
import resource
from contextlib import suppress

from .files import filled, ordinary_file, prefix_rule

HEALTHY = [f"127.1.0.{n}" for n in range(1, 201)]
HANGING = [f"127.2.0.{n}" for n in range(1, 21)]
BROAD = [f"127.4.{n // 250}.{n % 250 + 1}" for n in range(900)]
HANG_SECONDS = 6
RULES = ordinary_file(random.Random(1), 30)
LARGE_RULES = filled(lambda n: f"Disallow: {prefix_rule(random.Random(n))}")


def delayed(tenths: int) -> str:
    return f"127.3.0.{tenths}"


def trouble_of(host: str) -> str | None:
    _, kind, _, number = host.split(".")
    return (
        {3: "dead", 8: "hangs", 13: "503"}.get(int(number) % 15)
        if kind == "4"
        else None
    )


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    host = writer.get_extra_info("sockname")[0]
    (_, kind, _, number), trouble = host.split("."), trouble_of(host)
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            body = b"<html>page"
            if b"/robots.txt" in (head := await reader.readuntil(b"\r\n\r\n")):
                body = (LARGE_RULES if b"//large" in head else RULES) + (
                    f"\nCrawl-delay: {int(number) / 10}".encode()
                    if kind == "3"
                    else b""
                )
                if kind == "2":
                    await asyncio.sleep(HANG_SECONDS)
            if trouble != "hangs":
                status = b"503 Busy" if trouble else b"200 OK"
                headers = b"Content-Type: text/html\r\nContent-Length: %d" % len(body)
                writer.write(b"HTTP/1.1 %b\r\n%b\r\n\r\n%b" % (status, headers, body))
    writer.close()


async def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    first = await asyncio.start_server(answer, "127.0.0.1", 0)
    port = first.sockets[0].getsockname()[1]
    listening = [host for host in BROAD if trouble_of(host) != "dead"]
    others = await asyncio.start_server(
        answer, [*HEALTHY, *HANGING, *listening, delayed(1), delayed(250)], port
    )
    print(port, flush=True)
    async with first, others:
        await asyncio.sleep(3600)


if __name__ == "__main__":
    asyncio.run(main())
