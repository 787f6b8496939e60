"""A real Dask scheduler and worker processes, on loopback."""

import os
import subprocess
import sys
import time

import psutil
from distributed import Client

from helpers.s3 import HOST, free_ports

_LOOPBACK = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")


class Cluster:
    def __init__(self, folder, env=None):
        self.folder = folder
        self.env = dict(env or os.environ, DASK_TEMPORARY_DIRECTORY=str(folder))
        self.processes = []
        (port,) = free_ports(1)
        self.address = f"tcp://{HOST}:{port}"
        self.scheduler = self._start("dask_scheduler", "--port", str(port))
        try:
            self.client = Client(self.address, timeout=120, set_as_default=False)
        except OSError:
            self.scheduler.kill()
            raise

    def _start(self, program, *arguments, env=None):
        words = [sys.executable, "-m", f"distributed.cli.{program}", *_LOOPBACK, *arguments]
        with open(self.folder / f"{len(self.processes)}.log", "wb") as log:
            process = subprocess.Popen(words, env=self.env | (env or {}), cwd=self.folder, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def add_workers(self, count, *arguments, env=None):
        """Unless `--no-nanny` is given, one that dies is started again."""
        wanted = len(self.client.nthreads()) + count
        for _ in range(count):
            self._start("dask_worker", self.address, "--nthreads", "1", "--memory-limit", "0", *arguments, env=env)
        self.wait_for(wanted)

    def wait_for(self, workers):
        deadline = time.monotonic() + 120
        while len(self.client.nthreads()) != workers:
            assert time.monotonic() < deadline, f"the cluster did not get {workers} workers: see {self.folder}"
            time.sleep(0.1)

    def close(self):
        self.client.close()
        for process in self.processes:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
            process.wait()
            for child in children:
                if child.is_running():
                    child.kill()
