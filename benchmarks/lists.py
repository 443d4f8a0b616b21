"""What ``scrapy robots`` takes for a million URLs, and for a million rows."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from .processes import environment, serving
from .server import DISTANT, FORBIDDEN_FOLDER, HEALTHY, RULES
from .table import MB, show, show_heading

URLS = 1_000_000
URL = "http://{host}/shop/{number}/item?page=2"
TABLE_ROW = "{number};" + URL + ';"A title"'
TEXT = "Some words. " * 830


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


def write_feed(path: Path, rows: int, port: int) -> int:
    """Write rows of 10 KB, site after site. Return the bytes of the allowed ones."""
    allowed = 0
    with path.open("w", encoding="utf-8") as file:
        for number in range(rows):
            host = DISTANT[number * len(DISTANT) // rows]
            is_allowed = number % 10 > 0
            folder = "/" if is_allowed else FORBIDDEN_FOLDER
            url = f"http://{host}:{port}{folder}{number}"
            size = file.write(json.dumps({"url": url, "text": TEXT}) + "\n")
            if is_allowed:
                allowed += size
    return allowed


def filter_feed(path: Path, rows: int, port: int) -> None:
    expected = write_feed(path, rows, port)
    command = [sys.executable, "-m", "scrapy", "robots", "filter", path.name]
    began = monotonic()
    with subprocess.Popen(
        command,
        cwd=path.parent,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        kept = sum(map(len, iter(process.stdout.read1, b"")))
        _, _, usage = os.wait4(process.pid, 0)
    if kept != expected:
        raise SystemExit(f"filter kept {kept} bytes, and not {expected}")
    show(f"{rows:,} rows: seconds", monotonic() - began)
    show("  CPU seconds", usage.ru_utime + usage.ru_stime)
    show("  peak MB", usage.ru_maxrss * 1024 / MB, target=200)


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

        show_heading(f"scrapy robots filter, rows of 10 KB on {len(DISTANT):,} sites")
        for rows in (URLS // 4, URLS):
            filter_feed(Path(folder, "feed.jsonl"), rows, port)
