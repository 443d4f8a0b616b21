"""This checkout goes on with a job and a store that each release has written.

The releases are taken from the git history. The samples in ``tests/fixtures`` are read
in ``tests/scheduler/test_job.py`` and ``tests/stores/test_both.py``.
"""

import gzip
import json
import os
import signal
import subprocess

import pytest

from ..support.crawling import ROOT
from ..support.sites import (
    CYRILLIC,
    PRIVATE,
    ROBOTS,
    delayed,
    hang,
    hang_up,
    redirect,
    reply,
    smallest_gap,
)

RELEASES = ["1685b36", "041152e"]


@pytest.fixture(params=RELEASES)
def launch_release(request, launch, tmp_path, monkeypatch):
    archive = subprocess.run(
        ["git", "archive", request.param, "scrapy_robots_rfc"],
        cwd=ROOT,
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip(f"needs commit {request.param} in the git history")
    subprocess.run(["tar", "-x"], cwd=tmp_path, input=archive.stdout, check=True)

    def start(requests, **settings):
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
            return launch(requests, **settings)

    start.commit = request.param
    return start


@pytest.mark.slow
def test_a_released_job_resumes_with_each_request_exactly_once(
    serve, launch, launch_release, tmp_path
):
    # The pages lead to one more, which the duplicate filter must still let through
    # only once.
    slow, stuck = (
        serve(delayed(0.3)),
        serve(hang, {f"/page/{n}": redirect("/end") for n in range(20)}),
    )
    urls = slow.numbered(10) + stuck.numbered(20) + stuck.urls("/private")
    settings = {
        "JOBDIR": tmp_path / "job",
        "ROBOTS_RFC_MAX_HELD": 10,
        "CONCURRENT_REQUESTS": 4,
    }
    settings |= {
        "ROBOTS_RFC_TIMEOUT": 3600,
        "ROBOTS_RFC_REPORT": tmp_path / "report.html",
    }
    first = launch_release(
        [{"url": f"{slow.url}/private", "priority": 1}, *urls], **settings
    )
    first.block_until(lambda: slow.pages and stuck.log)
    first.process.send_signal(signal.SIGINT)
    first.result()
    saved = json.loads((tmp_path / "job" / "robots_rfc.json").read_text())["state"][
        "requests"
    ]
    assert bool(saved) == (launch_release.commit == "1685b36")

    # A second stop, while the resumed requests wait again, must not leave them both in
    # the file and in the queue.
    second = launch(urls, **settings)
    second.block_until(lambda: stuck.fetches == 2)
    second.process.send_signal(signal.SIGINT)
    second.result()
    stuck.routes[ROBOTS] = PRIVATE
    for _ in range(2):
        launch(urls, **settings).result()
    assert sorted(slow.url + path for path in slow.pages) == sorted(slow.numbered(10))
    assert sorted(stuck.url + path for path in stuck.pages) == sorted(
        [*stuck.numbered(20), f"{stuck.url}/end"]
    )
    assert smallest_gap(slow) >= 0.3
    assert all(
        f"{site.url}/private" in (tmp_path / "report.html").read_text()
        for site in (slow, stuck)
    )
    assert "An older version ran part" in (tmp_path / "report.html").read_text()


def test_a_release_goes_on_with_our_job(serve, launch, launch_release, tmp_path):
    """The file is still of version 1, so it may only have gained optional keys."""
    site = serve(PRIVATE)
    report = tmp_path / "report.html"
    settings = {"JOBDIR": tmp_path / "job", "ROBOTS_RFC_REPORT": report}
    launch(site.urls("/a", "/private/1"), **settings).result()
    launch_release(site.urls("/private/2"), **settings).result()
    assert all(f"/private/{n}" in report.read_text() for n in (1, 2))


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_a_released_store_answers_for_its_sites(
    serve, launch, launch_release, tmp_path, request, kind
):
    url = (
        f"sqlite:///{tmp_path}/robots.db"
        if kind == "sqlite"
        else request.getfixturevalue("redis_server").url
    )
    site, missing = serve(PRIVATE), serve(404)
    launch_release([site.url, missing.url], ROBOTS_RFC_STORE=url).result()
    launch(
        [*site.urls("/private", "/a"), f"{missing.url}/private"], ROBOTS_RFC_STORE=url
    ).result()
    assert (site.paths, missing.paths) == (
        [ROBOTS, "/", "/a"],
        [ROBOTS, "/", "/private"],
    )


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
@pytest.mark.slow
def test_a_released_store_takes_a_charset_and_keeps_its_records(
    serve, launch, launch_release, tmp_path, request, kind
):
    url = (
        f"sqlite:///{tmp_path}/robots.db"
        if kind == "sqlite"
        else request.getfixturevalue("redis_server").url
    )
    site, cyrillic = serve(PRIVATE), serve(CYRILLIC)
    launch_release([site.url], ROBOTS_RFC_STORE=url).result()
    for _ in range(2):
        launch(cyrillic.urls("/каталог/1", "/a"), ROBOTS_RFC_STORE=url).result()
    launch(site.urls("/private", "/a"), ROBOTS_RFC_STORE=url).result()
    assert (site.paths, cyrillic.paths) == ([ROBOTS, "/", "/a"], [ROBOTS, "/a", "/a"])


@pytest.mark.slow
def test_no_site_of_a_released_job_is_taken_for_dead(
    serve, launch, launch_release, tmp_path
):
    """Its file does not say which sites had answered."""
    site, job = (
        serve(delayed(1)),
        {"JOBDIR": tmp_path / "job", "ROBOTS_RFC_HOLD_TIMEOUT": 0},
    )
    first = launch_release(site.numbered(8), **job)
    first.block_until(lambda: site.pages)
    first.process.send_signal(signal.SIGINT)
    first.result()
    site.routes[ROBOTS] = hang_up
    assert launch([], **job).result()["reason"] == "robots_deferred"
    site.routes[ROBOTS] = ""
    launch([], **job).result()
    assert sorted(site.url + path for path in site.pages) == site.numbered(8)


def test_a_file_that_a_release_stored_cut_or_packed_is_obeyed_whole(
    serve, launch, launch_release, tmp_path
):
    store = f"sqlite:///{tmp_path}/robots.db"
    sites = [
        serve("#" * 600_000 + f"\n{PRIVATE}"),
        serve(reply(gzip.compress(PRIVATE.encode()))),
    ]
    launch_release([site.url for site in sites], ROBOTS_RFC_STORE=store).result()
    launch([f"{site.url}/private" for site in sites], ROBOTS_RFC_STORE=store).result()
    assert [site.paths for site in sites] == [[ROBOTS, "/", ROBOTS], [ROBOTS, "/"]]
