"""Each count of the soak can rise. CI runs a soak to see that they are all 0."""

import json
import os
import re

import pytest

from ..support import processes

FAULTS = {
    "forbidden fetches": "AllowsEverything",
    "lost pages": "LetsTheDuplicateFilterDropWaitingRequests",
    "lost files": "LosesFiles",
    "repeats": "SavesWaitingRequestsTwice",
    "short gaps": "HalvesDelays",
    "early requests": "IgnoresRetryAfter",
    "hangs": "NeverGrantsATurn",
    "errors": "RaisesInTheMatcher",
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("count", FAULTS)
@pytest.mark.slow
def test_a_fault_in_the_product_raises_its_count_and_fails_the_soak(count, tmp_path):
    settings = {
        "ADDONS": {
            "scrapy_robots_rfc.Addon": 100,
            f"tests.soak.faults.{FAULTS[count]}": 200,
        }
    }
    stops = 0
    if count in ("lost pages", "repeats"):
        # These faults are in what a stop saves.
        stops = 2
    options = [
        "--fork",
        "--size=300",
        "--hold=2",
        f"--stops={stops}",
        f"--settings={json.dumps(settings)}",
    ]
    if count == "hangs":
        options.append("--patience=3")
    # A soak that fails keeps its folder.
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    done = processes.run(
        "tests.soak", *options, cwd=tmp_path, env=environment, timeout=600
    )
    output = done.stdout + done.stderr
    assert re.search(rf"^{count}: [1-9]", done.stdout, re.MULTILINE), output
    assert done.returncode == 1
