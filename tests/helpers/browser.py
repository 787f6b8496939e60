"""The page in headless Chromium."""

import csv
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


class Tab:
    """Each step waits until the page has drawn all that it asked for."""

    def __init__(self, page, address):
        self.page, self.address, self.complaints, self.requests = page, address, [], []
        self.is_live = address.startswith("http")
        page.set_default_timeout(60_000)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and self.complaints.append(message.text)
        )
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def settle(self):
        self.page.evaluate("() => new Promise((resolve) => setTimeout(resolve))")
        self.page.wait_for_selector("#page[aria-busy=false]")
        return self

    def open(self, **view):
        self.page.goto(f"{self.address}#{urlencode(view, doseq=True)}")
        return self.settle()

    def click(self, name, role="button", within="body"):
        self.page.locator(within).get_by_role(role, name=name, exact=True).first.click()
        return self.settle()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)
        return self.settle()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def text(self, selector="main"):
        return self.page.inner_text(selector)

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def rows(self, table):
        """Return the rows on screen, by their columns' headings."""
        headings = self.page.locator(f"#{table}-table th").all_text_contents()
        script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"
        return [
            dict(zip(headings, row, strict=True))
            for row in self.page.eval_on_selector_all(f"#{table}-table tbody tr", script)
        ]

    def charts(self):
        return self.page.eval_on_selector_all("line-chart", "charts => charts.map((one) => one.chart)")

    def lines(self, number=0):
        return {line["label"]: line for line in self.charts()[number]["lines"]}

    def drag(self, start, end):
        """Drag across the first chart, between two shares of its width."""
        box = self.page.locator("line-chart").first.bounding_box()
        self.page.mouse.move(box["x"] + start * box["width"], box["y"] + 100)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], box["y"] + 100)
        self.page.mouse.up()
        return self.settle()

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value.path().read_bytes()

    def csv(self, count):
        content = self.download(f"Save {count} row{'s' * (count != 1)} as CSV").decode("utf-8-sig")
        return list(csv.DictReader(content.splitlines(keepends=True)))


@contextmanager
def tab_at(browser, address, **options):
    """It fails on a console error, and on a request for anything but the page's own."""
    page = browser.new_page(
        **{"viewport": {"width": 1400, "height": 900}, **options}, offline=not address.startswith("http")
    )
    tab = Tab(page, address)
    yield tab
    page.close()
    assert tab.complaints == []
    assert [url for url in tab.requests if not url.startswith((address, "blob:", "data:"))] == []
