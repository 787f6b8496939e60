"""The report in headless Chromium. Every test also fails on a console error or a request for anything else."""

import shutil

import pytest

from helpers.pictures import MARKUP, small, sweep
from helpers.rows import Rows
from runlake.report.page.write import write_report

pytest.importorskip("plotly", reason="the plot extra is not installed")
playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    page.set_default_timeout(120_000)
    path, complaints, requests = tmp_path / "report.html", [], []
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def visit(connection):
        write_report(connection, path)
        page.goto(path.as_uri())
        return page

    visit.path, visit.complaints = path, complaints
    yield visit
    page.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [path.as_uri()]


@pytest.fixture(scope="module")
def lake():
    return small()


def cells(page, place):
    return page.eval_on_selector_all(f"{place} tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))")


def traces(page, place):
    return page.eval_on_selector(place, "chart => chart.data.map(({name, x, y, fill}) => ({name, x, y, fill}))")


def open_run(page, search):
    page.keyboard.press("Escape")
    page.fill("#runs input", search)
    page.click("#runs .link")


def test_leaderboard_curves_and_runs(visit, lake):
    page = visit(lake)
    assert [row[:8] for row in cells(page, "#leaderboard")] == [
        ["Cart", "1", "PPO", "sb3", "3", "50", "6.9735 to 93.027", "50"],
        ["Cart", "2", "DQN", "sb3", "1", "3", "\N{EN DASH}", "3"],
    ]
    assert "episode caps differ" in page.inner_text("#leaderboard-caveats")
    assert "episode caps differ" in page.inner_text("#curve-caveats")
    assert "steps are estimated" in page.inner_text("#legend")
    assert "1 run (no training reward logged)" in page.inner_text("#left-out")
    drawn = traces(page, "#chart")
    assert {(20, 40, 45), (1, 2, 3)} <= {tuple(trace["y"]) for trace in drawn}
    assert sum(trace["fill"] == "toself" for trace in drawn) == 1

    point = page.locator("#chart .trace:last-child .point").nth(1).bounding_box()
    page.mouse.move(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    page.wait_for_selector("#chart .hovertext")
    lines = page.locator("#chart .hovertext .line").all_text_contents()
    assert lines == ["PPO · sb3", "40 (-9.6828 to 89.683) at 2", "3 runs"]

    page.uncheck("#legend tr:has-text('PPO') input")
    assert {tuple(trace["y"]) for trace in traces(page, "#chart")} == {(1, 2, 3)}
    page.select_option("#comparison", label="Evaluation reward by steps")
    assert traces(page, "#chart")[-1]["y"] == [7, 8, 9]
    with page.expect_download() as download:
        page.click("#chart .modebar-btn[data-title*='Download']")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    page.select_option("#environment", label="Maze [v2] (1 run)")
    assert page.inner_text("#comparison option:checked") == "Training reward by episodes"
    assert traces(page, "#chart")[-1]["y"] == [6, 8]
    page.select_option("#comparison", label="Training reward by steps")
    assert page.is_hidden("#chart") and "1 run (no step counts)" in page.inner_text("#left-out")

    page.click("#runs th button:text-is('Final reward')")
    runs = cells(page, "#runs")
    assert [row[9] for row in runs] == ["60", "60", "51", "30", "8", "5", "3", "\N{EN DASH}"]
    assert runs[6][5] == str(2**60 + 1)
    assert ["only-nan", "Cart", "no_reward"] in [row[:3] for row in cells(page, "#health")]

    open_run(page, "PPO-1 cart")
    assert [(trace["name"], trace["x"], trace["y"]) for trace in traces(page, "#run .chart")] == [
        ("Episode reward", [1, 2, 3], [20, 40, 60]),
        ("Evaluation", [1, 3], [7, 9]),
        ("Best checkpoint", [2], [44]),
    ]
    assert "best.zip" in page.inner_text("#checkpoint")
    open_run(page, "stepless")
    assert page.text_content("#run .xtitle") == "Episodes"
    assert "place on this axis is unknown" in traces(page, "#run .chart")[-1]["name"]
    open_run(page, "only-nan")
    assert "logged no finite reward" in page.inner_text("#run-charts")
    assert not any(word in page.inner_text("#run-facts") for word in ("null", "undefined", "NaN"))


def test_names_stay_text_and_the_page_can_fetch_nothing(visit, lake):
    page = visit(lake)
    page.select_option("#environment", label=f"{MARKUP} (1 run)")
    assert cells(page, "#leaderboard")[0][:4] == [MARKUP, "1", MARKUP, MARKUP]
    assert cells(page, "#problems") == [["error", MARKUP, "3", MARKUP, "bad_row", MARKUP]]
    page.evaluate("Plotly.Fx.hover('chart', [{curveNumber: 1, pointNumber: 0}])")
    assert page.text_content("#chart .hovertext").startswith(MARKUP[:40])
    open_run(page, "</script>")
    assert page.text_content("#run-name") == MARKUP
    assert (page.title(), page.locator("img").count(), page.locator("script").count()) == ("runlake report", 0, 3)

    assert visit.complaints == []
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    assert visit.complaints and all("Content Security Policy" in text for text in visit.complaints)
    visit.complaints.clear()


def test_an_empty_warehouse(visit):
    text = visit(Rows().connection).inner_text("main")
    for expected in ("0 runs", "No training run has logged a reward", "has no runs", "No findings", "No problems"):
        assert expected in text


def test_two_thousand_runs(visit):
    page = visit(sweep(runs=2000, episodes=400))
    assert visit.path.stat().st_size < 20_000_000
    notes = page.text_content("#thinned")
    assert page.is_visible("#thinned") and "2,000 curves averaged down to" in notes and "Only" not in notes
    assert "Showing 10 of 2,000 curves" in page.inner_text("#legend")
    assert len(traces(page, "#chart")[-1]["x"]) == 200

    page.fill("#legend input[type=search]", "lr=0.0001")
    page.check("#legend tbody input")
    assert traces(page, "#chart")[0]["y"][-1] == pytest.approx(100, abs=1.2)
    page.click("#runs button:text-is('Next')")
    assert page.inner_text("#runs [role=status]") == "21 to 40 of 2,000"
    open_run(page, "run01999")
    (curve,) = traces(page, "#run .chart")
    assert curve["name"].startswith("Episode reward (400 points, as ")
    assert curve["y"][-1] == pytest.approx(2099, rel=0.01)
