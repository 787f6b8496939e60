"""A real S3 server, SeaweedFS, on loopback, behind a relay that notes each request and can go away.

from helpers.s3 import s3  # noqa: F401

def test_it(s3):
    s3.put_folder(folder, "results")
    runlake.ingest(s3.url("results"), warehouse)
"""

import atexit
import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pytest

KEY, SECRET = "dummy-key-id", "dummy-secret-key"
HOST = "127.0.0.1"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def settings(port):
    """Return an environment in which a client can reach this loopback port, and nothing else."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "FSSPEC_CONFIG_DIR": os.devnull,
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }


def point_at(monkeypatch, port):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("fsspec.config.conf", {})
    for name, value in settings(port).items():
        monkeypatch.setenv(name, value)


class Seaweed:
    def __init__(self):
        import botocore.config
        import botocore.session

        self.folder = Path(tempfile.mkdtemp(prefix="runlake-s3-"))
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        words = ["weed", "server", "-s3", "-dir=.", "-s3.config=s3.json", f"-ip={HOST}", f"-ip.bind={HOST}"]
        words += ["-master.telemetry=false", "-master.volumePreallocate=false", "-master.volumeSizeLimitMB=256"]
        words += ["-volume.max=100", "-volume.minFreeSpace=0", "-s3.port.iceberg=0", "-master.raftHashicorp"]
        words += ["-master.electionTimeout=1s", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        words += [f"-{name}={port}" for name, port in ports.items()]
        with open(self.folder / "log", "wb") as log:
            environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TMPDIR": str(self.folder)}
            self.process = subprocess.Popen(words, cwd=self.folder, env=environment, stdout=log, stderr=log)
        atexit.register(self.close)
        # A busy server that has just started may refuse an upload. This client only sets tests up.
        config = botocore.config.Config(retries={"total_max_attempts": 4}, max_pool_connections=8, proxies={})
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{HOST}:{self.port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=config,
        )
        deadline = time.monotonic() + 180
        while not self._takes_writes():
            assert self.process.poll() is None and time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.2)

    def _takes_writes(self):
        with suppress(Exception):
            self.client.create_bucket(Bucket="lab")
        with suppress(Exception):
            return self.client.put_object(Bucket="lab", Key="ready", Body=b"ready")

    def close(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


class Request(NamedTuple):
    method: str
    """LIST for a page of a listing."""
    key: str
    size: int


class _Relaying(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        bucket = self.server.bucket
        path, _, query = self.path.partition("?")
        method, key = "LIST" if "list-type" in query else self.command, unquote(path).partition(bucket.prefix)[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if bucket.slow_downs > 0:
            bucket.slow_downs -= 1
            return self.refuse(503, "SlowDown")
        if method == "GET" and key in bucket.archived:
            return self.refuse(403, "InvalidObjectState")
        cut = bucket.before(method, key)
        del self.headers["Expect"]
        onward = http.client.HTTPConnection(HOST, bucket.server.port)
        try:
            onward.request(self.command, self.path, body, dict(self.headers))
            answer = onward.getresponse()
            data = answer.read()
        finally:
            onward.close()
        bucket.requests.append(Request(method, key, len(data)))
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", answer.getheader("Content-Length", len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection = bool(cut)

    def refuse(self, status, code):
        body = f"<Error><Code>{code}</Code><Message>Refused.</Message></Error>".encode()
        self.send_response_only(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class _Relay(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        """The server behind has gone, or the client: the connection just ends."""


class Bucket:
    """A test's own prefix on a server. What the test puts there does not pass through the relay."""

    def __init__(self, server):
        self.server = server
        self.prefix = f"{secrets.token_hex(4)}/"
        self.requests = []
        self.before = lambda method, key: None
        """Called before each request is passed on. If it returns true, the answer breaks off half-way."""
        self.slow_downs = 0
        """So many of the next requests are answered with S3's 503 SlowDown."""
        self.archived = set()
        """Keys in an archive tier: as in S3, they are listed as before and answer a HEAD, but no GET."""
        self.relay = _Relay((HOST, 0), _Relaying)
        self.relay.bucket = self
        self.port = self.relay.server_address[1]
        threading.Thread(target=self.relay.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, key):
        return f"s3://lab/{self.prefix}{key}"

    def put(self, key, content):
        self.server.client.put_object(Bucket="lab", Key=self.prefix + key, Body=content)

    def get(self, key):
        return self.server.client.get_object(Bucket="lab", Key=self.prefix + key)["Body"].read()

    def delete(self, key):
        self.server.client.delete_object(Bucket="lab", Key=self.prefix + key)

    def put_folder(self, folder, key):
        files = {f"{key}/{f.relative_to(folder).as_posix()}": f for f in Path(folder).rglob("*") if f.is_file()}
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda name: self.put(name, files[name].read_bytes()), files))

    def taken(self):
        """Return the requests since the last call."""
        requests, self.requests = self.requests, []
        return requests


_shared = cache(Seaweed)  # pytest makes a fixture once for each module that imports it


@pytest.fixture
def s3(monkeypatch):
    """A `Bucket`, with the environment pointing at it. A server that a test has killed is started again."""
    pytest.importorskip("s3fs", reason="the s3 extra is not installed")
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    point_at(monkeypatch, free_ports(1)[0])
    if _shared().process.poll() is not None:
        _shared.cache_clear()
    bucket = Bucket(_shared())
    point_at(monkeypatch, bucket.port)
    yield bucket
    bucket.relay.shutdown()
    bucket.relay.server_close()
