import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

from ..support import network, processes
from .audit import audit
from .runs import execute, plan
from .server import Server
from .world import LONG_OUTAGES, World

DEFAULT_HOLD = 120  # seconds


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.soak")
    parser.add_argument("--size", type=int, default=6000, help="pages and files")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--stops",
        type=int,
        default=21,
        help="21 is each way to stop on each of three reactors",
    )
    parser.add_argument(
        "--hold",
        type=float,
        help="seconds in place of the hold and DOWNLOAD_TIMEOUT, for a short soak",
    )
    parser.add_argument(
        "--vary",
        action="store_true",
        help="give each run other options of ours, and not the defaults",
    )
    parser.add_argument(
        "--patience", type=float, help="seconds without a page that count as a hang"
    )
    parser.add_argument(
        "--settings",
        type=json.loads,
        default={},
        help="more settings for every run, as JSON",
    )
    parser.add_argument(
        "--fork",
        action="store_true",
        help="fork the runs, which is quicker but gives them all one hash seed",
    )
    options = parser.parse_args()
    if options.size < 1 or options.stops < 0:
        parser.error("--size must be at least 1, and --stops at least 0")
    return options


def soak(options, folder):
    """The cases of each count."""
    rng = random.Random(options.seed)
    world = World(rng, options.size)
    server = Server(world)
    (folder / "failures.txt").touch()
    (folder / "heard.txt").touch()
    (folder / "starts.txt").write_text("\n".join(page.url for page in world.starts))
    print(
        f"Seed {options.seed}: {len(world.pages):,} pages and files on {len(world.origins)} origins"
    )
    hangs, errors = [], []
    waits = (
        {"ROBOTS_RFC_HOLD_TIMEOUT": options.hold, "DOWNLOAD_TIMEOUT": 2 * options.hold}
        if options.hold
        else {}
    )
    hold = options.hold or DEFAULT_HOLD
    runs = plan(rng, options.size, len(world.origins), options.stops, vary=options.vary)
    for number, run in enumerate(runs, 1):
        log, began, before = (
            folder / f"run-{number}.log",
            time.monotonic(),
            len(server.log),
        )
        if not run.stop:  # These sites come back when their time is up, but the hanging ones are still waited for.
            server.outage_ends["late"] = min(
                server.outage_ends["late"], began + 1.25 * hold
            )
        run = run._replace(settings=run.settings | waits | options.settings)
        outcome = execute(run, folder, log, server, options.patience or 60 + 3 * hold)
        if outcome.reason == "robots_deferred":
            server.outage_ends = dict.fromkeys(LONG_OUTAGES, 0)
        hangs += [log.name] * outcome.hung
        errors += [log.name] * outcome.errors
        work = (
            f"{len(server.log) - before:7,} requests {time.monotonic() - began:6.1f} s"
        )
        print(
            f"{number:3} {run.reactor:23}{run.stop:22}{work}  {outcome.reason}",
            flush=True,
        )
        if not run.stop and outcome.reason != "robots_deferred":
            break
    print(f"{len(server.log):,} requests in all")
    failures = defaultdict(set)
    for line in (folder / "failures.txt").read_text().splitlines():
        url, _, circumstances = line.partition(" ")
        failures[url].add(circumstances)
    return audit(
        world, server.log, failures, set((folder / "heard.txt").read_text().split())
    ) | {
        "hangs": hangs,
        "errors": errors,
    }


def main():
    options, folder = read_options(), Path(tempfile.mkdtemp(prefix="soak-"))
    network.confine()
    network.note_refusals_in(refusals := folder / "refusals")
    with processes.forking() if options.fork else nullcontext():
        counts = soak(options, folder)
    counts["errors"] += refusals.read_text().splitlines()
    for name, cases in counts.items():
        print(f"{name}: {len(cases)}", *cases[:3], sep="\n    ")
    for limit in (
        "resent by the HTTP client",
        "given up, having no queue to wait in",
    ):  # docs/waiting.md states them
        del counts[limit]
    if any(counts.values()):
        sys.exit(f"The soak failed. Its job and logs are in {folder}")
    shutil.rmtree(folder)


main()
