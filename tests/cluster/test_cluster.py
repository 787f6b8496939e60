"""Ingests on a real Dask scheduler with worker processes, recorded by a real Prefect server."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

pytest.importorskip("prefect_dask", reason="the dask extra is not installed")

import runlake
from helpers.cluster import Cluster
from helpers.lake import DATA, TRAINERS, command, tables
from helpers.prefect import prefect_server, until  # noqa: F401
from helpers.results import START, assert_same_rows, monitor
from helpers.s3 import free_ports, s3, settings  # noqa: F401
from runlake.core.prefect_setup import NO_TELEMETRY

# ruff: noqa: F811

pytestmark = pytest.mark.slow


def install(site, name, version, entry_points=""):
    info = site / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(entry_points)
    return {"PYTHONPATH": os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH"))))}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("plugin.py"), site / "unruly.py")
    return install(site, "unruly", "1", "[runlake.readers]\nunruly = unruly:READER\n") | {"DEATHS": str(site)}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, plugin):
    plain = {name: value for name, value in os.environ.items() if name not in NO_TELEMETRY}
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), plain | plugin)) as started:
        started.add_workers(2, env={"WORKER": "1"})
        yield started


@pytest.fixture
def on_cluster(lab, cluster, plugin, prefect_server):
    cluster.wait_for(2)
    return lambda path="results": lab.command(
        "ingest", path, "--dask", cluster.address, env=prefect_server.env | plugin
    )


def local_tables(lab, plugin):
    command("ingest", "results", "-w", "local", cwd=lab.folder, env=os.environ | plugin)
    return tables(lab.folder / "local")


def assert_refused(done, words, lab):
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert lab.invoke("path").returncode == 1


def test_a_temporary_prefect_server_serves_workers_on_this_machine(lab, cluster, plugin):
    """It comes first, so that the next shows that these workers then report to another server."""
    monitor(lab.results, [1, 2])
    done = lab.command("ingest", "results", "--dask", cluster.address, env=os.environ | plugin)
    assert done.returncode == 0, done.stderr
    assert lab.column("select reward from episodes order by 1") == [1, 2]
    started_a_server = cluster.client.run(lambda: bool(__import__("psutil").Process().children()))
    assert not any(started_a_server.values())


def test_tables_equal_a_local_ingests_and_workers_do_all_the_heavy_steps(lab, cluster, on_cluster, prefect_server):
    shutil.copytree(DATA, lab.results / "data")
    for rewards in ([1], [1, 2]):
        monitor(lab.results / "growing", rewards)
        done = on_cluster()
        assert done.returncode == 0, done.stderr
    assert "1 read" in done.stdout
    assert_same_rows(lab.tables(), lab.fresh())

    last = prefect_server.flow_runs(lab.warehouse)[-1]
    steps = {"crawl", "read-batch", "publish", "rewrite", "audit"}
    until(lambda: {run["name"].rpartition("-")[0] for run in prefect_server.task_runs(last)} == steps, 120)

    def telemetry(names=tuple(NO_TELEMETRY)):
        return {name: os.environ.get(name) for name in names}

    assert [*cluster.client.run(telemetry).values(), cluster.client.run_on_scheduler(telemetry)] == [NO_TELEMETRY] * 3


def test_workers_read_a_bucket_with_their_own_credentials(lab, cluster, plugin, prefect_server, s3):
    def ingest(**changed):
        cluster.client.run(lambda values: os.environ.update(values), settings(s3.port) | changed)
        env = prefect_server.env | plugin | settings(s3.port)
        return lab.command("ingest", s3.url("results"), "--dask", cluster.address, env=env)

    cluster.wait_for(2)
    for trainer in ("cleanrl", "sb3-zoo"):
        s3.put_folder(TRAINERS / trainer, f"results/{trainer}")
    refused = ingest(AWS_SECRET_ACCESS_KEY="a-wrong-secret")
    assert_refused(refused, "s3://lab/", lab)
    assert "a-wrong-secret" not in refused.stderr

    done = ingest()
    assert done.returncode == 0, done.stderr
    assert lab.column("select distinct framework from runs order by all") == ["cleanrl", "sb3"]
    runlake.ingest(s3.url("results"), lab.folder / "local", config=lab.config)
    assert_same_rows(lab.tables(), tables(lab.folder / "local"))


def test_workers_that_do_not_see_the_sources_are_refused(lab, on_cluster):
    monitor(lab.results / "unshared", [1])
    assert_refused(on_cluster(), "does not see", lab)


def test_workers_that_do_not_see_the_warehouse_are_refused(lab, on_cluster):
    monitor(lab.results, [1])
    lab.warehouse = lab.folder / "unshared"
    assert_refused(on_cluster(), "cannot write to", lab)


def test_workers_that_do_not_reach_prefect_are_refused(lab, cluster, on_cluster, prefect_server):
    monitor(lab.results, [1])
    cluster.client.run(lambda port: os.environ.update(UNREACHABLE_PORT=port), str(urlsplit(prefect_server.url).port))
    try:
        assert_refused(on_cluster(), "Set PREFECT_API_URL to one that all workers can reach", lab)
    finally:
        cluster.client.run(lambda: os.environ.pop("UNREACHABLE_PORT"))


def test_a_killed_worker_costs_nothing_and_a_claim_that_kills_all_costs_its_run(lab, on_cluster, plugin):
    for number in range(2):
        monitor(lab.results / f"run{number}", [number], START + number)
    (lab.results / "once.unruly").touch()
    done = on_cluster()
    assert done.returncode == 0, done.stderr
    assert Path(plugin["DEATHS"], "once.unruly").exists()
    assert_same_rows(lab.tables(), local_tables(lab, plugin))

    (lab.results / "always.unruly").touch()
    monitor(lab.results / "run2", [2], START + 2)
    done = on_cluster()
    assert done.returncode == 3, done.stderr
    assert lab.sql("select path, code from problems where severity = 'error'") == [("always.unruly", "worker_died")]
    assert lab.column("select reward from episodes order by 1") == [0, 1, 2]


IMPATIENT = """
from runlake.cli import main
from runlake.flows.read.dask import cluster
cluster.NEXT_WORKER_SECONDS = 2
main()
"""


def test_a_paused_worker_loses_its_job_unless_it_has_begun(lab, cluster, on_cluster, plugin, prefect_server):
    def set_status(name, dask_worker):
        dask_worker.status = type(dask_worker.status)[name]

    def pause_when_checked(dask_worker):
        """So it pauses after it was chosen for a job, and before it gets that job."""
        from runlake.flows.read.dask import worker

        def can_write(folder, real=worker.can_write):
            worker.can_write = real
            set_status("paused", dask_worker)
            return real(folder)

        worker.can_write = can_write

    def ingest():
        words = [sys.executable, "-c", IMPATIENT, "ingest", "results", "-w", lab.warehouse, "--dask", cluster.address]
        env = prefect_server.env | plugin
        return subprocess.run(words, cwd=lab.folder, env=env, capture_output=True, text=True, timeout=120)

    (lab.results / "pauses.unruly").touch()
    first = min(cluster.client.nthreads())
    cluster.client.run(pause_when_checked, workers=[first])
    try:
        done = ingest()
        assert done.returncode == 0, done.stderr
        assert lab.column("select name from runs") == ["pauses.unruly"]
        (reader,) = Path(plugin["DEATHS"], "pauses.unruly").read_text().split()
        assert reader != first

        cluster.client.run(set_status, "paused")
        monitor(lab.results / "new", [1])
        done = ingest()
        assert done.returncode == 1 and "has had only paused workers" in done.stderr, done.stderr
        assert lab.column("select count(*) from ingests") == [1]
    finally:
        cluster.client.run(set_status, "running")


def test_a_scheduler_that_dies_half_way_publishes_nothing(lab, cluster, on_cluster, plugin):
    """The last to use `cluster`."""
    (lab.results / "waits.unruly").touch()
    with ThreadPoolExecutor() as threads:
        ingest = threads.submit(on_cluster)
        until(lambda: Path(plugin["DEATHS"], "waits.unruly").exists() or ingest.done())
        cluster.scheduler.kill()
    assert_refused(ingest.result(), "has stopped answering", lab)


def test_a_closed_port_is_an_error_before_any_server_starts(lab):
    monitor(lab.results, [1])
    home = lab.folder / "prefect"
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    done = lab.command("ingest", "results", "--dask", address, env=os.environ | {"PREFECT_HOME": str(home)})
    assert_refused(done, f"{address} cannot be reached", lab)
    assert not list(home.glob("*.db"))


def test_no_workers_and_workers_of_another_version_are_refused(lab, prefect_server):
    monitor(lab.results, [1])
    with closing(Cluster(lab.folder)) as other:
        assert_refused(lab.command("ingest", "results", "--dask", other.address), "has no workers", lab)
        other.add_workers(1, "--no-nanny", env=install(lab.folder / "site", "runlake", "99"))
        done = lab.command("ingest", "results", "--dask", other.address, env=prefect_server.env)
        assert_refused(done, "differs in runlake: 99 there", lab)


def test_a_missing_extra_is_named(lab):
    monitor(lab.results, [1])
    (lab.folder / "site").mkdir()
    (lab.folder / "site/distributed.py").write_text("raise ImportError")
    env = os.environ | install(lab.folder / "site", "nothing", "1")
    assert_refused(lab.command("ingest", "results", "--dask", "127.0.0.1:0", env=env), 'pip install ".[dask]"', lab)
