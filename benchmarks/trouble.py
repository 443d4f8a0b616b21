"""How soon the healthy hosts of a broad crawl are done, when a fifth are in trouble.

The hosts in trouble refuse connections, never answer, or answer 503.
"""

import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .processes import BUILT_IN, OURS, ROOT, Result, Settings, crawl, serving
from .server import BROAD, trouble_of

PAGES_PER_SITE = 5
HEALTHY_SITES = len([host for host in BROAD if not trouble_of(host)])
HEALTHY_PAGES = PAGES_PER_SITE * HEALTHY_SITES
TIME_LIMIT = 300  # seconds
LAST_RELEASE = "041152e"


def unpack_last_release(folder: Path) -> None:
    command = ["git", "archive", LAST_RELEASE, "scrapy_robots_rfc"]
    archive = subprocess.check_output(command, cwd=ROOT)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)


def run(settings: Settings, port: int, code: Path = ROOT) -> Result:
    return crawl(
        "broad",
        settings | {"LOG_ENABLED": False},
        code=code,
        sites=[f"http://{host}:{port}" for host in BROAD],
        pages_per_site=PAGES_PER_SITE,
        healthy_pages=HEALTHY_PAGES,
        time_limit=TIME_LIMIT,
    )


def show(name: str, results: list[Result]) -> None:
    times = [result["seconds"] for result in results]
    pages = min(result["pages"] for result in results)
    print(
        f"{name:20}{median(times):7.1f} ({min(times):.1f} to {max(times):.1f}), "
        f"{pages:,} of {HEALTHY_PAGES:,} pages",
        flush=True,
    )


def report(repeats: int = 5) -> None:
    print(
        f"\n{len(BROAD):,} hosts of {PAGES_PER_SITE} pages, a fifth in trouble: "
        "seconds until the healthy ones are done"
    )
    with serving() as port, TemporaryDirectory() as folder:
        release = Path(folder)
        unpack_last_release(release)
        ours = []
        released = []
        for _ in range(repeats):
            ours.append(run(OURS, port))
            released.append(run(OURS, port, release))
        show("ours", ours)
        show("the last release", released)
        # The built-in takes the whole time limit, so it runs only once.
        show("the built-in", [run(BUILT_IN, port)])
