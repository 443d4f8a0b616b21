"""Fuzzes each target, and fails on an exception, a slow input or too much memory."""

import argparse
import subprocess
import sys

from .targets import SEEDS

NAMES = [target.__name__ for target in SEEDS]


def passes(name, length, seconds):
    command = [sys.executable, "-m", "tests.fuzz.run", name, length, str(seconds)]
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    lines = done.stdout.splitlines()
    print(
        f"{name}, {length} inputs: {'FAILED' if done.returncode else lines[-1]}",
        flush=True,
    )
    if done.returncode:
        print(
            *(line for line in lines[-60:] if not line.startswith(("#", "INFO"))),
            sep="\n",
            flush=True,
        )
    return not done.returncode


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help=f"any of {', '.join(NAMES)}; by default all",
    )
    parser.add_argument("--seconds", type=int, default=20, help="for each run")
    options = parser.parse_args()
    if set(options.targets) - set(NAMES) or options.seconds < 1:
        parser.error(f"give at least 1 second, and targets from {', '.join(NAMES)}")
    # Apart, since long inputs would take nearly all the time.
    results = [
        passes(name, size, options.seconds)
        for name in options.targets or NAMES
        for size in ("short", "long")
    ]
    sys.exit(0 if all(results) else "The inputs that failed are in .fuzz/.")


main()
