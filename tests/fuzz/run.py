"""One run of atheris, which ends the process.

Usage: ``python -m tests.fuzz.run TARGET short|long SECONDS``
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["scrapy_robots_rfc"]):
    from .targets import SEEDS, lengthened

CAPS = ["-timeout=5", "-rss_limit_mb=1024", "-max_len=2000"]


def main(name, length, seconds):
    (target,) = (each for each in SEEDS if each.__name__ == name)
    corpus = Path(".fuzz", f"{name}-{length}")
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [
        name,
        *CAPS,
        f"-max_total_time={seconds}",
        f"-artifact_prefix={corpus}-",
        str(corpus),
    ]
    atheris.Setup(
        options, target if length == "short" else lambda data: target(lengthened(data))
    )
    atheris.Fuzz()


main(*sys.argv[1:])
