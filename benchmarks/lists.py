"""``scrapy robots check`` on a million URLs."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from .crawls import serving
from .scale import MB, show
from .server import HEALTHY, RULES

URLS = 1_000_000


def run(
    name: str,
    folder: str,
    line: str,
    hosts: list[str],
    *options: str,
    cpu_target: float | None,
) -> None:
    with (path := Path(folder, "list")).open("w", encoding="utf-8") as file:
        file.writelines(
            line.format(host=hosts[n % len(hosts)], n=n) + "\n" for n in range(URLS)
        )
    command, began = (
        [sys.executable, "-m", "scrapy", "robots", "check", "-", *options],
        monotonic(),
    )
    with (
        path.open() as stdin,
        subprocess.Popen(
            command, cwd=folder, stdin=stdin, stdout=subprocess.PIPE
        ) as process,
    ):
        process.stdout.readline()
        first = monotonic() - began
        results = 1 + sum(1 for _ in process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if results != URLS:
        raise SystemExit(f"check gave {results} results for {URLS} URLs")
    show(f"{name}: CPU seconds", usage.ru_utime + usage.ru_stime, None, cpu_target)
    show("  peak MB", usage.ru_maxrss * 1024 / MB, None, 300)
    show("  seconds to the first result", first)


def report() -> None:
    print(
        f"\n{'scrapy robots check, a million URLs':72}{'ours':>9}{'':10}{'target':>8}"
    )
    with TemporaryDirectory() as folder, serving() as port:
        Path(folder, "robots.txt").write_bytes(RULES)
        url, file = "http://{host}/shop/{n}/item?page=2", ("--file", "robots.txt")
        many, ours = (
            [f"site{n}.test" for n in range(50_000)],
            [f"{host}:{port}" for host in HEALTHY],
        )
        run("With --file, on 50,000 hosts", folder, url, many, *file, cpu_target=60)
        run(
            "The same from a table",
            folder,
            f'{{n}};{url};"A title"',
            many,
            *file,
            "--column",
            "2",
            cpu_target=60,
        )
        run("From 200 sites", folder, url, ours, cpu_target=None)
