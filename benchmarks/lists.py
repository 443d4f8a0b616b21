"""What ``scrapy robots check`` takes for a million URLs."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from .processes import environment, serving
from .server import HEALTHY, RULES
from .table import MB, show, show_heading

URLS = 1_000_000
URL = "http://{host}/shop/{number}/item?page=2"
TABLE_ROW = "{number};" + URL + ';"A title"'


def write_list(path: Path, line: str, hosts: list[str]) -> None:
    """Write a line for each URL, taking the hosts in turn."""
    with path.open("w", encoding="utf-8") as file:
        for number in range(URLS):
            host = hosts[number % len(hosts)]
            print(line.format(host=host, number=number), file=file)


def check(name: str, path: Path, *options: str, cpu_target: float | None) -> None:
    """Run the command on the list at ``path``, and print what that took."""
    command = [sys.executable, "-m", "scrapy", "robots", "check", "-", *options]
    began = monotonic()
    with path.open() as stdin:
        process = subprocess.Popen(
            command,
            cwd=path.parent,
            env=environment(),
            stdin=stdin,
            stdout=subprocess.PIPE,
        )
    with process:
        process.stdout.readline()
        first_result = monotonic() - began
        results = 1 + sum(1 for _ in process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    if results != URLS:
        raise SystemExit(f"check gave {results} results for {URLS} URLs")
    show(f"{name}: CPU seconds", usage.ru_utime + usage.ru_stime, target=cpu_target)
    show("  peak MB", usage.ru_maxrss * 1024 / MB, target=300)
    show("  seconds to the first result", first_result)


def report() -> None:
    show_heading(f"scrapy robots check, {URLS:,} URLs")
    with TemporaryDirectory() as folder, serving() as port:
        path = Path(folder, "list")
        Path(folder, "robots.txt").write_bytes(RULES)
        with_file = ("--file", "robots.txt")
        many_hosts = [f"site{number}.test" for number in range(50_000)]

        write_list(path, URL, many_hosts)
        check("With --file, on 50,000 hosts", path, *with_file, cpu_target=60)

        write_list(path, TABLE_ROW, many_hosts)
        check("The same from a table", path, *with_file, "--column", "2", cpu_target=60)

        write_list(path, URL, [f"{host}:{port}" for host in HEALTHY])
        check("From 200 sites", path, cpu_target=None)
