"""The tests' own machinery: forks act as new processes do, and tests are kept apart."""

import json
import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from .support import processes
from .support.crawling import ROOT

both_ways = pytest.mark.parametrize("new_process", [False, True], ids=["fork", "new"])

REPORTER = """
import atexit, json, os, sys, threading

atexit.register(print, "at exit", file=sys.stderr)
threading.Timer(0.1, lambda: print("thread", file=sys.stderr)).start()
facts = {
    "arguments": sys.argv[1:],
    "folder": os.getcwd(),
    "input": sys.stdin.read(),
    "name": __name__,
    "reactor": "twisted.internet.reactor" in sys.modules,
    "variables": [os.environ.get("ADDED"), os.environ.get("PATH")],
}
json.dump(facts, sys.stdout)
sys.exit(3)
"""
SLEEPER = """
import pathlib, time

pathlib.Path("asleep").touch()
time.sleep(100)
"""


@pytest.fixture
def run(tmp_path):
    def run_source(source, *arguments, **options):
        (tmp_path / "child.py").write_text(source)
        return processes.run("child", *arguments, cwd=tmp_path, **options)

    return run_source


@both_ways
def test_a_child_has_its_own_surroundings_and_exits_in_the_usual_way(
    run, tmp_path, monkeypatch, new_process
):
    monkeypatch.setenv("ADDED", "yes")
    monkeypatch.delenv("PATH")
    more_than_a_pipe_holds = "x" * 200_000
    stdin = more_than_a_pipe_holds.encode()
    done = run(REPORTER, "a b", 1, stdin=stdin, new_process=new_process)
    assert (done.returncode, done.stderr) == (3, "thread\nat exit\n")
    assert json.loads(done.stdout) == {
        "arguments": ["a b", "1"],
        "folder": str(tmp_path),
        "input": more_than_a_pipe_holds,
        "name": "__main__",
        "reactor": False,
        "variables": ["yes", None],
    }


@both_ways
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_ends_a_child_and_shows_in_its_exit_code(tmp_path, new_process, name):
    number = getattr(signal, name)
    (tmp_path / "child.py").write_text(SLEEPER)
    child = processes.start("child", cwd=tmp_path, new_process=new_process)
    try:
        processes.block_until((tmp_path / "asleep").exists, child)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.01)
        child.send_signal(number)
        assert child.wait(60) == -number
    finally:
        processes.end(child)


def test_a_fork_is_kept_on_loopback(run, refusals):
    # This raises the audit event by hand, and looks nothing up.
    done = run("import sys; sys.audit('socket.gethostbyname', 'example.com')")
    assert done.returncode == 1
    assert "only loopback" in done.stderr
    assert refusals.read_text() == "socket.gethostbyname example.com\n"
    refusals.write_text("")


def test_a_variable_that_python_reads_at_its_start_gets_a_new_process(run):
    source = "import sys; print(sys.flags.optimize, 'scrapy' in sys.modules)"
    done = run(source, env={**os.environ, "PYTHONOPTIMIZE": "1"})
    assert done.stdout == "1 False\n"


def test_the_wait_for_a_crawl_that_has_ended_fails_with_its_log(launch):
    crawl = launch([])
    with pytest.raises(AssertionError, match=r"(?s)exit code 0.*Spider closed"):
        crawl.block_until(lambda: False)


@pytest.mark.slow
def test_a_test_that_hangs_or_leaves_a_crawl_behind_fails_no_other(tmp_path):
    report = tmp_path / "report.xml"
    done = processes.run(
        "pytest",
        "tests/support/bad_neighbours.py",
        f"--junitxml={report}",
        f"--basetemp={tmp_path / 'temp'}",
        "-pno:cacheprovider",
        cwd=ROOT,
    )
    assert "5 failed, 5 passed" in done.stdout, done.stdout + done.stderr
    assert not ElementTree.parse(report).findall(".//error"), done.stdout
    failures = {}
    for case in ElementTree.parse(report).findall(".//testcase[failure]"):
        failures[case.get("name")] = case.find("failure").get("message")
    assert "await Deferred()" in failures["test_step[waits_for_ever]"]
    assert "Timeout" in failures["test_step[blocks]"]
    assert "Timeout" in failures["test_step[has_a_stuck_callback]"]
    assert "on purpose" in failures["test_step[leaves_a_crawl]"]
    assert "on purpose" in failures["test_step[leaves_a_crawl_that_cannot_stop]"]
