"""Load a folder with TensorBoard's Rust data server, checksums on and all scalars kept, and fetch them on loopback."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import grpc
import tensorboard_data_server
from tensorboard.data.proto import data_provider_pb2, data_provider_pb2_grpc


def used(pid: int) -> tuple[float, float]:
    """Return a running process's CPU seconds and peak MiB."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


def fetch(port: int) -> list[list[object]]:
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    server = data_provider_pb2_grpc.TensorBoardDataProviderStub(grpc.insecure_channel(f"127.0.0.1:{port}", options))
    rows = []
    for run in server.ListRuns(data_provider_pb2.ListRunsRequest()).runs:
        request = data_provider_pb2.ReadScalarsRequest(
            plugin_filter={"plugin_name": "scalars"},
            run_tag_filter={"runs": {"names": [run.name]}},
            downsample={"num_points": 2**40},
        )
        for tag in server.ReadScalars(request).runs[0].tags:
            rows.append(
                [run.name.split("/")[0], tag.tag_name, len(tag.data.step), sum(tag.data.step), sum(tag.data.value)]
            )
    return rows


with tempfile.TemporaryDirectory() as scratch:
    port_file = Path(scratch, "port")
    command = [tensorboard_data_server.server_binary(), f"--logdir={sys.argv[1]}", "--reload=once", "--checksum"]
    command += ["--samples-per-plugin=scalars=all", "--host=127.0.0.1", "--port=0", f"--port-file={port_file}"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--verbose", "--die-after-stdin"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        if not any("Finished load cycle" in line for line in process.stderr or ()):
            sys.exit("the server ended before it had loaded the files")
        loaded, (loading_cpu, loading_peak) = time.perf_counter(), used(process.pid)
        rows = fetch(int(port_file.read_text()))
        fetching, (cpu, peak) = time.perf_counter() - loaded, used(process.pid)
        process.kill()

parts = {
    "loading": [loading_cpu, loaded - start, loading_peak],
    "serving": [cpu - loading_cpu, fetching, peak],
    "client": [time.process_time(), fetching, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024],
}
print(json.dumps({"rows": rows, **parts}))
