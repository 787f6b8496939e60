"""What the live page's server answers, and what it refuses."""

import socket
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from runlake.flows.watch.server import LONGEST_QUESTION


@pytest.fixture
def client(site):
    with httpx.Client(base_url=site.addresses["live"], trust_env=False, timeout=60) as client:
        yield client


def test_it_listens_on_loopback_and_answers_only_to_its_own_name(client):
    port = urlsplit(str(client.base_url)).port
    listening = [
        one.laddr.ip for one in psutil.Process().net_connections() if one.status == "LISTEN" and one.laddr.port == port
    ]
    assert listening == ["127.0.0.1"]
    statuses = [
        client.get("/status", headers={"Host": host}).status_code for host in (f"localhost:{port}", "other.example")
    ]
    assert statuses == [200, 400]


def test_it_serves_no_file_takes_no_sql_and_changes_nothing(client, site):
    def files():
        return {path: path.stat().st_mtime_ns for path in site.lab.folder.rglob("*")}

    before = files()
    assert [client.get(path).status_code for path in ("/pointer.json", "/main.js", "/ask")] == [404, 404, 405]
    assert [client.request(method, "/").status_code for method in ("POST", "PUT", "DELETE")] == [405] * 3
    for question in ({"ask": "select 1"}, {"ask": "runs", "where": "true"}, {"ask": "details", "run": 1}):
        assert "no question that the page asks" in client.post("/ask", json=question).json()["error"]
    text = "x') or true --"
    series = {"ask": "series", "runs": [site.ids["sb3/Cart/PPO-0"]], "quantity": "train"}
    assert len(client.post("/ask", json=series).json()) == 1
    for question in (
        series | {"runs": [text]},
        series | {"quantity": f"tag:{text}"},
        {"ask": "settings", "environment": text},
    ):
        assert client.post("/ask", json=question).json() == []
    assert client.post("/ask", json=series | {"window": [text, 0, 1]}).status_code == 400
    assert text in client.post("/ask", json={"ask": "leaderboard", "group_by": text}).json()["error"]
    assert files() == before


def test_a_question_from_a_form_or_of_great_length_is_refused(client):
    assert client.post("/ask", content='{"ask": "runs"}', headers={"Content-Type": "text/plain"}).status_code == 415
    assert client.post("/ask", json={"ask": "details", "run": "x" * LONGEST_QUESTION}).status_code == 413


def test_the_report_replaced_the_old_file(site):
    assert list(site.report.parent.iterdir()) == [site.report] and site.report.read_text().startswith("<!doctype html>")


def test_mistakes_end_the_command_at_once(lab):
    assert "Name a PATH" in lab.invoke("watch").stderr
    assert "does not exist" in lab.invoke("watch", "typo").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another with --port" in lab.invoke("watch", "results", "--port", taken.getsockname()[1]).stderr
    assert not lab.warehouse.exists()
