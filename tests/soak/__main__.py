import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from ..support import network
from .audit import audit
from .runs import execute, plan
from .server import Server
from .world import World


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.soak")
    parser.add_argument("--size", type=int, default=6000, help="pages and files")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stops", type=int, default=21, help="21 is each way to stop on each of three reactors")
    parser.add_argument("--patience", type=float, default=60, help="seconds of silence that count as a hang")
    parser.add_argument("--settings", type=json.loads, default={}, help="more settings for every run, as JSON")
    options = parser.parse_args()
    if options.size < 1 or options.stops < 0:
        parser.error("--size must be at least 1, and --stops at least 0")
    return options


def soak(options, folder):
    """The cases of each count."""
    rng = random.Random(options.seed)
    world = World(rng, options.size)
    server = Server(world)
    (folder / "starts.txt").write_text("\n".join(page.url for page in world.starts))
    print(f"Seed {options.seed}: {len(world.pages):,} pages and files on {len(world.origins)} origins")
    hangs, errors, dead = [], [], {origin.url for origin in world.origins if origin.kind == "dead"}
    for number, run in enumerate(plan(rng, options.size, len(world.origins), options.stops), 1):
        log, began, before = folder / f"run-{number}.log", time.monotonic(), len(server.log)
        run = run._replace(settings=run.settings | options.settings)
        outcome = execute(run, folder, log, server, options.patience, dead)
        hangs += [log.name] * outcome.hung
        errors += [log.name] * outcome.errors
        work = f"{len(server.log) - before:7,} requests {time.monotonic() - began:6.1f} s"
        print(f"{number:3} {run.reactor:23}{run.stop:22}{work}  {outcome.reason}", flush=True)
    print(f"{len(server.log):,} requests in all")
    return audit(world, server.log) | {"hangs": hangs, "errors": errors}


def main():
    options, folder = read_options(), Path(tempfile.mkdtemp(prefix="soak-"))
    network.confine()
    network.note_refusals_in(refusals := folder / "refusals")
    counts = soak(options, folder)
    counts["errors"] += refusals.read_text().splitlines()
    for name, cases in counts.items():
        print(f"{name}: {len(cases)}", *cases[:3], sep="\n    ")
    del counts["resent by the HTTP client"]  # docs/waiting.md states this limit
    if any(counts.values()):
        sys.exit(f"The soak failed. Its job and logs are in {folder}")
    shutil.rmtree(folder)


main()
