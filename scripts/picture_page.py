"""Make docs/page.png: the live page on the sample. It needs the `test` extra and chromium."""

import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

import runlake
from runlake.flows.watch.server import make_app, serving
from runlake.warehouse.snapshot.store import Warehouse

ROOT = Path(__file__).resolve().parents[1]
METRICS = ["train", "tag:Environment/Episode Length", "tag:Losses/Value Loss", "tag:Policy/Entropy"]
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def main() -> None:
    with tempfile.TemporaryDirectory() as warehouse, sync_playwright() as driver:
        runlake.ingest(ROOT / "data", warehouse)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        page = browser.new_page(viewport={"width": 1280, "height": 850})
        with serving(make_app(Warehouse(warehouse), lambda: None), 0) as address:
            page.goto(f"{address}#{urlencode({'environment': 'SyntheticBall', 'metric': METRICS}, doseq=True)}")
            page.wait_for_selector("#page[aria-busy=false]")
            page.screenshot(path=ROOT / "docs" / "page.png")
            browser.close()


if __name__ == "__main__":
    main()
