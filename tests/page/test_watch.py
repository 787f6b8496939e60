"""`runlake watch` as a process of its own, beside a real training and another writer."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from helpers.browser import tab_at
from helpers.results import START, monitor
from runlake.cli.watch import _tell_news
from runlake.flows.watch.answers import LatestSnapshot
from runlake.flows.watch.server import make_app, serving
from runlake.warehouse.snapshot.store import Warehouse

# Q-learning on Gymnasium's CliffWalking, logged as CleanRL does. It plays as many episodes as each line of input says.
TRAINING = """
import sys, gymnasium, numpy as np, tensorboardX
environment, random = gymnasium.make("CliffWalking-v1", max_episode_steps=200), np.random.default_rng(1)
values, step, writer = np.zeros((48, 4)), 0, None
for line in sys.stdin:
    writer = writer or tensorboardX.SummaryWriter("results/CliffWalking-v1__q__1__1700000000", flush_secs=1)
    for _ in range(int(line)):
        (state, _), total, length, done = environment.reset(), 0, 0, False
        while not done:
            action = int(random.integers(4) if random.random() < 0.01 else values[state].argmax())
            following, reward, ended, cut, _ = environment.step(action)
            error = reward + (0 if ended else values[following].max()) - values[state, action]
            values[state, action] += 0.5 * error
            state, total, length, step, done = following, total + reward, length + 1, step + 1, ended or cut
        writer.add_scalar("charts/episodic_return", total, step)
        writer.add_scalar("charts/episodic_length", length, step)
        writer.add_scalar("losses/td_loss", error**2, step)
        print(total, flush=True)
    writer.flush()
"""


@contextmanager
def started(*words, folder, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *map(str, words)], cwd=folder, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def watching(lab, *options, **environment):
    words = ("-m", "runlake", "watch", "results", "-w", lab.warehouse, *options)
    with started(*words, folder=lab.folder, env=os.environ | environment) as process:
        yield process, next(word for word in process.stdout.readline().split() if word.startswith("http"))


def test_a_training_is_followed_through_faults_and_a_restart(browser, lab):
    lab.configure(live_minutes=15)
    opener, opened = lab.folder / "opener", lab.folder / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o755)
    desktop = {"BROWSER": str(opener), "DISPLAY": ":99"}
    with (
        started("-c", TRAINING, folder=lab.folder) as training,
        watching(lab, "--port", 0, **desktop) as (watch, address),
        tab_at(browser, address) as tab,
    ):
        rewards = []

        def train(episodes):
            print(episodes, file=training.stdin, flush=True)
            rewards.extend(float(training.stdout.readline()) for _ in range(episodes))

        def wait_for_the_page():
            drawn = f"() => document.querySelector('line-chart')?.chart.lines[0].value.length === {len(rewards)}"
            tab.page.wait_for_function(drawn)
            assert tab.settle().charts()[0]["lines"][0]["value"] == rewards

        assert "No runs yet" in tab.open().text()
        tab.page.evaluate("window.isFirstLoad = true")
        train(30)
        wait_for_the_page()
        assert "running" in tab.text("#run-list") and opened.read_text().strip() == address
        tab.click("losses/td_loss", "checkbox").drag(0.3, 0.6)
        view, zoom = tab.page.url, tab.charts()[0]["zoom"]

        train(100)
        wait_for_the_page()
        assert (tab.page.url, tab.charts()[0]["zoom"], len(tab.charts())) == (view, zoom, 2)
        assert max(rewards[:10]) < max(rewards[-10:]) == -13

        monitor(lab.folder / "elsewhere", [1, 2, 3])
        lab.ingest(lab.folder / "elsewhere")  # as a schedule's tick does
        tab.page.wait_for_selector("#about:has-text('2 runs in all')")

        lab.config.write_text("no_such_key = 1")
        tab.page.wait_for_selector("#alerts:has-text('may be stale'):has-text('no_such_key')")
        lab.configure(live_minutes=15)
        tab.page.wait_for_selector(".live")
        assert tab.complaints == []

        watch.send_signal(signal.SIGINT)
        watch.wait(60)
        tab.page.wait_for_selector("#alerts:has-text('The server is gone')")
        assert len(tab.charts()) == 2 and "Live" not in tab.text("#about")
        train(20)
        with watching(lab, "--port", address.split(":")[2].strip("/"), "--no-browser"):
            wait_for_the_page()
            assert tab.page.evaluate("window.isFirstLoad") and tab.page.url == view
            tab.page.goto("about:blank")
        assert all("Failed to load resource" in text for text in tab.complaints)
        tab.complaints.clear()


def test_the_page_keeps_its_place_while_runs_are_renamed_and_overwritten(browser, lab):
    def ingest_and_see(selector, rules=""):
        lab.configure(rules, live_minutes=15)
        lab.ingest()
        tab.page.wait_for_selector(selector)

    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    with serving(make_app(Warehouse(lab.warehouse), lambda: None), 0) as address, tab_at(browser, address) as tab:
        tab.open(show="groups").click("All", within="#group-list")
        renamed = '[[rules]]\npath = "a"\nenvironment = "Cart"\nalgorithm = "DQN"'
        ingest_and_see(".legend:has-text('DQN')", renamed)
        assert tab.texts("header option:checked") == ["Cart (1 run)"]

        shutil.rmtree(lab.results / "a")
        monitor(lab.results / "a", [3, 4, 5], START + 100)
        monitor(lab.results / "b", [6], time.time() - 2)
        ingest_and_see("#about:has-text('1 run running in CartPole-v1')", renamed)
        assert tab.click("Runs").texts("#run-list a") == ["a", "a (overwritten)"]
        assert list(tab.click("1 run running in CartPole-v1.", "link").lines()) == ["b"]


def test_an_older_snapshot_is_closed_at_once(lab):
    latest = LatestSnapshot(Warehouse(lab.warehouse))
    gc.disable()
    try:
        for name in "ab":
            monitor(lab.results / name, [1])
            lab.ingest()
            latest.get().answer(b'{"ask": "tags"}')
        paths = [file.path for file in psutil.Process().open_files() if file.path.startswith(str(lab.warehouse))]
    finally:
        gc.enable()
    assert [latest.get().id in path for path in paths] == [True]


def test_advice_is_said_once_and_whole(lab, capsys):
    told = set()
    for name in ("first", "second"):
        monitor(lab.results / name, [len(name)])
        result = lab.ingest()
        _tell_news(told, result)
        _tell_news(told, result)
    assert capsys.readouterr().out.count("[[rules]]") == 2
