"""One synthetic warehouse, as a report and as a live page."""

import json
import shutil
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest

from helpers.browser import CHROMIUM, QUIET, tab_at
from helpers.lake import DATA
from helpers.pictures import MARKUP
from helpers.results import START, Lab, monitor, table
from runlake.flows.watch.server import make_app, serving
from runlake.warehouse.snapshot.store import Warehouse

RULES = f"""
[[rules]]
path = "sb3/{{environment}}/{{algorithm}}-{{seed}}"
variant = "{{algorithm}}"
[[rules]]
path = "Many/*"
labels = {{ sum = "=1+1" }}
[[rules]]
path = "Trial/*"
mode = "test"
[[rules]]
path = "odd"
environment = {json.dumps(MARKUP)}
algorithm = {json.dumps(MARKUP)}
labels = {{ note = {json.dumps(MARKUP)} }}
[[rules]]
path = "maze.csv"
environment = "Maze [v2]"
"""


def write_results(results):
    for seed, rewards in enumerate([[10, 20, 30], [20, 40, 60], [30, 60]]):
        monitor(results / "sb3" / "Cart" / f"PPO-{seed}", rewards, START + seed)
    monitor(results / "sb3" / "Cart" / f"DQN-{2**53 + 1}", [1, 2, 3], START + 5)
    with ZipFile(results / "sb3" / "Cart" / "PPO-0" / "best_model.zip", "w") as model:
        model.writestr("data", "{}")
    np.savez(
        results / "sb3" / "Cart" / "PPO-1" / "evaluations.npz",
        timesteps=[10, 30],
        results=[[7], [9]],
        ep_lengths=[[7], [9]],
    )
    monitor(results / "sb3" / "Pair" / "PPO-0", [0, 10, 20, 100], START + 10)
    monitor(results / "sb3" / "Pair" / "PPO-1", [5, 30, 80, 60], START + 11)
    monitor(
        results / "sb3" / "Long" / "PPO-0",
        [9000 if number == 1500 else number % 7 for number in range(1, 3001)],
        START + 20,
    )
    monitor(results / "sb3" / "Trial" / "PPO-0", [50, 51], START + 30)
    for seed in range(30):
        monitor(results / "sb3" / "Many" / f"SAC-{seed}", [-seed, seed, 2 * seed], START + 100 + seed)
    monitor(results / "odd" / "<b>&amp;", [4, 5, 6], START + 40)
    (results / "odd" / "<b>&amp;" / "evaluations.npz").write_bytes(b"no archive")
    table(results / "maze.csv", [6, 7, 8])
    shutil.copytree(DATA / "ml-agents-synthetic" / "results", results / "unity")


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("site"))
    write_results(lab.results)
    lab.configure(RULES)
    lab.ingest()
    report = lab.folder / "out" / "report.html"
    report.parent.mkdir()
    report.write_text("old")
    assert lab.invoke("report", "-o", report).returncode == 0
    ids = dict(lab.sql("select path, min(run_id) from runs group by path"))
    with serving(make_app(Warehouse(lab.warehouse), lambda: None), 0) as address:
        yield SimpleNamespace(lab=lab, report=report, ids=ids, addresses={"file": report.as_uri(), "live": address})


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture(params=["file", "live"])
def address(request, site):
    return site.addresses[request.param]


@pytest.fixture
def tab(browser, address):
    with tab_at(browser, address) as tab:
        yield tab
