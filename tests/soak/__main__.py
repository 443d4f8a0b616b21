"""The command line of the soak. It runs the job, and prints each count."""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ..support import network, processes
from .audit import KNOWN_LIMITS, audit
from .notes import Notes
from .runs import execute, plan
from .server import Server
from .world import World

# This is the default of ROBOTS_RFC_HOLD_TIMEOUT, in seconds.
DEFAULT_HOLD = 120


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


def settings_from(options):
    """The settings that the command line adds to every run."""
    settings = {}
    if options.hold:
        settings["ROBOTS_RFC_HOLD_TIMEOUT"] = options.hold
        settings["DOWNLOAD_TIMEOUT"] = 2 * options.hold
    return settings | options.settings


def run_job(runs, server, folder, options):
    """Execute runs until one finishes the job. Return the hangs and the errors."""
    hold = options.hold or DEFAULT_HOLD
    patience = options.patience or 60 + 3 * hold
    hangs = []
    errors = []
    for number, run in enumerate(runs, 1):
        log = folder / f"run-{number}.log"
        began = time.monotonic()
        requests_before = len(server.log)
        if not run.stop:
            # The late sites come back after the hold is over, while the crawl is
            # still waiting for the hanging ones.
            server.end_outage("late", by=began + 1.25 * hold)
        run.settings.update(settings_from(options))
        outcome = execute(run, folder, log, server, patience)

        if outcome.hung:
            hangs.append(log.name)
        errors += [log.name] * outcome.errors
        requests = len(server.log) - requests_before
        seconds = time.monotonic() - began
        print(
            f"{number:3} {run.reactor:23}{run.stop:22}"
            f"{requests:7,} requests {seconds:6.1f} s  {outcome.reason}",
            flush=True,
        )

        if outcome.reason == "robots_deferred":
            # Requests for the sites in trouble are left in the job for the next run.
            server.end_all_outages()
        elif not run.stop:
            break
    return hangs, errors


def soak(options, folder):
    """Run a whole soak in ``folder``, and return the cases of each count."""
    rng = random.Random(options.seed)
    world = World(rng, options.size)
    server = Server(world)
    notes = Notes(folder)
    notes.begin([page.url for page in world.starts])
    print(
        f"Seed {options.seed}: {len(world.pages):,} pages and files "
        f"on {len(world.origins)} origins"
    )
    runs = plan(rng, options.size, len(world.origins), options.stops, vary=options.vary)
    hangs, errors = run_job(runs, server, folder, options)
    print(f"{len(server.log):,} requests in all")
    counts = audit(world, server.log, notes.failures(), notes.heard())
    return counts | {"hangs": hangs, "errors": errors}


def main():
    options = read_options()
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    refusals = folder / "refusals"
    network.confine()
    network.note_refusals_in(refusals)
    with ExitStack() as stack:
        if options.fork:
            stack.enter_context(processes.forking())
        counts = soak(options, folder)
    # An attempt to leave loopback counts as an error.
    counts["errors"] += refusals.read_text().splitlines()
    for name, cases in counts.items():
        print(f"{name}: {len(cases)}", *cases[:3], sep="\n    ")
    if any(counts[name] for name in counts if name not in KNOWN_LIMITS):
        sys.exit(f"The soak failed. Its job and logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
