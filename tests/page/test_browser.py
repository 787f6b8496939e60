"""Ordinary jobs, each done in the report and in the live page."""

import io
import re
from xml.etree import ElementTree

import pytest

from helpers.browser import PHONE, tab_at
from helpers.pictures import MARKUP

DASH = "\N{EN DASH}"
SCREENS = ("curves", "leaderboard", "runs", "history", "health")


def test_groups_and_named_runs(tab):
    tab.open(environment="Cart", show="groups", smooth=0)
    assert tab.texts(".legend li") == ["PPO (3 runs)", "DQN"]
    mean = tab.lines()["PPO"]
    at_episodes = [mean["x"].index(step) for step in (10, 20, 30)]
    assert [[mean[name][at] for at in at_episodes] for name in ("value", "low", "high", "counts")] == [
        [20, 40, 45], [10, 20, 30], [30, 60, 60], [3, 3, 2],
    ]  # fmt: skip
    assert [tab.lines(1)["PPO"]["value"][at] for at in (0, 10, -1)] == [7, 8, 9]
    assert "Dotted where some runs have no data" in tab.text(".panel")
    tab.page.focus("line-chart")
    tab.press("ArrowLeft")
    assert tab.texts(".readout td")[1:4] == ["PPO", "45", "30 to 60 · 2 runs"]
    assert tab.text(".readout small") == "step 30"

    tab.click("Runs").click("Only PPO-1")
    assert {label: (line["x"], line["value"]) for label, line in tab.lines().items()} == {
        "PPO-1": ([10, 20, 30], [20, 40, 60])
    }
    tab.click("None", within="#run-list")
    assert tab.charts() == [] and "Tick some runs" in tab.text()
    tab.click("All", within="#run-list")
    assert len(tab.lines()) == 4

    tab.choose("Environment", "Maze [v2] (1 run)")
    assert [(chart["unit"], chart["lines"][0]["value"]) for chart in tab.charts()] == [("episode", [6, 7, 8])]
    tab.choose("X axis", "Wall time")
    assert tab.charts() == [] and "Not recorded on this axis: maze" in tab.text()
    assert ("No run is in this environment" in tab.open(environment="gone").text()) != tab.is_live


def test_elo_comes_first_and_any_metric_can_be_picked(tab, site):
    tab.open(environment="SyntheticTennis")
    assert [chart["title"] for chart in tab.charts()] == ["Self-play/ELO", "Training reward"]
    tab.fill("Search metrics", "LOSS").click("All", within="#metric-list")
    assert [chart["title"] for chart in tab.charts()] == ["Losses/Policy Loss", "Losses/Value Loss"]
    logged = site.lab.column("""select value from metrics join runs using (run_id)
        where name = 'tennis-self-play' and tag = 'Losses/Value Loss' order by step""")
    assert tab.lines(1)["tennis-self-play"]["value"] == pytest.approx(logged, rel=1e-5)


def test_the_mean_of_a_metric_is_that_of_reward_vs(tab, site):
    """In a report, the page works it out."""
    tab.open(environment="SyntheticBall", show="groups", by="algorithm", metric="tag:Policy/Entropy")
    for axis, title in (("steps", "Steps"), ("seconds", "Wall time")):
        wanted = site.lab.sql(f"""
            select x, reward_mean from reward_vs(group_by := 'algorithm', metric := 'Policy/Entropy', axis := '{axis}')
            where environment = 'SyntheticBall' and algorithm = 'PPO' order by x""")
        line = tab.choose("X axis", title).lines()["PPO"]
        assert len(wanted) > 50 and line["x"] == pytest.approx([x for x, _ in wanted])
        assert line["value"] == pytest.approx([value for _, value in wanted], rel=1e-4)


def test_smoothing_changes_the_line_and_not_the_values_read(tab):
    tab.open(environment="Long", show="runs", smooth=0)
    top = "() => Number([...document.querySelectorAll('line-chart text[text-anchor=end]')].at(-1).textContent)"
    assert tab.page.evaluate(top) >= 2000
    tab.fill("Smoothing", "20")
    assert tab.page.evaluate(top) < 50 and max(tab.lines()["PPO-0"]["value"]) > 2000


def test_a_log_axis_leaves_a_chart_with_nothing_above_zero_linear(tab, site):
    tab.open(environment="Many", show="runs", run=site.ids["sb3/Many/SAC-0"], **{"log-y": 1})
    assert tab.page.locator("line-chart circle").count() == 3 and "the y axis is linear" in tab.text(".panel")
    assert "leaves out values of 0 or less" in tab.click("SAC-1", "checkbox").text(".panel")


def test_the_band_of_two_runs_is_their_range(tab):
    line = tab.open(environment="Pair", show="groups").lines()["PPO"]
    assert (min(line["low"]), max(line["high"])) == (0, 100)
    assert tab.page.locator("path.band").count() == 1
    assert tab.click("No bands", "checkbox").page.locator("path.band").count() == 0


def test_selection_colours_and_zoom_survive_the_axis_back_and_a_reload(tab):
    def seen():
        chart = tab.charts()[0]
        return {line["label"]: line["color"] for line in chart["lines"]}, chart["unit"], chart["zoom"]

    tab.open(environment="Cart", show="runs")
    before, _, _ = seen()
    tab.click("PPO-2", "checkbox").drag(0.5, 0.9)
    colors, _, zoom = seen()
    assert colors == {label: color for label, color in before.items() if label != "PPO-2"}
    assert 10 < zoom[0] < zoom[1] < 30
    tab.choose("X axis", "Episodes")
    assert seen() == (colors, "episode", pytest.approx([step / 10 for step in zoom]))

    tab.choose("Environment", "Pair (2 runs)")
    assert tab.charts()[0]["zoom"] is None and len(tab.lines()) == 2
    for step in (tab.page.go_back, tab.page.reload):
        step()
        tab.settle()
        assert tab.page.get_by_label("Environment", exact=True).input_value() == "Cart"
        assert seen()[:2] == (colors, "episode")
    tab.page.go_back()
    assert tab.settle().page.get_by_label("X axis", exact=True).input_value() == "steps"
    assert seen() == (colors, "env_step", zoom)


def test_a_long_curve_says_that_it_is_thinned_and_the_live_page_zooms_to_each_point(tab):
    line = tab.open(environment="Long", show="runs").lines()["PPO-0"]
    assert len(line["x"]) == 1000 and max(line["value"]) == pytest.approx(3000, abs=5)
    assert "3,000 points are drawn as means" in tab.text(".panel")
    tab.drag(0.45, 0.6)
    if tab.is_live:
        line = tab.lines()["PPO-0"]
        assert line["value"][line["x"].index(15_000)] == 9000 and "means" not in tab.text(".panel")
    else:
        assert "1 curve averaged down to 1,000 points" in tab.page.text_content("#thinned")


def test_the_leaderboard(tab):
    tab.open(screen="leaderboard", environment="Cart")
    assert [list(row.values())[:7] for row in tab.rows("leaderboard")] == [
        ["1", "PPO", "50", "6.9735 to 93.027", "3", "best", "50"],
        ["2", "DQN", "3", DASH, "1", "untested", "3"],
    ]
    assert "unequal budgets" in tab.text(".caveats") and "unequal budgets" not in tab.text("#leaderboard-table")
    assert {"IQM", "Caveat", "Overlapping intervals"} < set(tab.texts("dt"))
    assert [row["Score"] for row in tab.choose("Budget", "The shortest run").rows("leaderboard")] == ["40", "2"]
    assert [row["Score"] for row in tab.choose("Score", "Evaluation reward").rows("leaderboard")] == ["9"]
    assert "Leaves out 3 runs (no evaluation reward logged)" in tab.text()
    assert "No run with such a score, so nothing is ranked: Pair" in tab.choose("Environment", "Pair (2 runs)").text()

    tab.open(screen="leaderboard", environment="(all)", algorithm="")
    assert "Only test runs, so nothing is ranked: Trial" in tab.text()
    tab.open(screen="leaderboard", environment="Cart").click("PPO", "link")
    assert sorted(row["Run"].split()[0] for row in tab.rows("runs")) == ["PPO-0", "PPO-1", "PPO-2"]
    tab.open(environment="Cart", show="groups").click("DQN", "link", within=".legend")
    assert str(2**53 + 1) in tab.texts(".facts dd")


def test_the_live_leaderboard_takes_the_other_choices_of_compare(browser, site):
    with tab_at(browser, site.addresses["live"]) as tab:
        tab.open(screen="leaderboard", environment="SyntheticBall", score="tag:Policy/Entropy", budget=200_000, lower=1)
        words = ("--metric", "Policy/Entropy", "--budget", 200_000, "--lower-is-better", "-e", "SyntheticBall")
        printed = site.lab.invoke("compare", *words, "--format", "csv").stdout.splitlines()[1:]
        wanted = [
            (method, pytest.approx(float(value))) for _, method, _, value, *_ in (row.split(",") for row in printed)
        ]
        assert [(row["Method"], float(row["Score"])) for row in tab.csv(2)] == wanted
        tab.open(screen="leaderboard", environment="Pair").choose("Group by", "run")
        assert [(row["Method"], row["Score"]) for row in tab.rows("leaderboard")] == [("PPO-0", "100"), ("PPO-1", "60")]
        tab.open(screen="leaderboard", environment="Cart", run=site.ids["sb3/Cart/PPO-0"], **{"only-ticked": 1})
        assert [(row["Score"], row["Runs"]) for row in tab.rows("leaderboard")] == [("30", "1")]


def test_an_environment_of_test_runs_says_so(tab):
    tab.open(environment="Trial")
    assert "Trial (only 1 test run)" in tab.texts("header option:checked") and "only test runs" in tab.text()
    assert [(chart["title"], chart["lines"][0]["value"]) for chart in tab.charts()] == [("Test reward", [50, 51])]


def test_runs_sort_by_a_setting_and_ticked_ones_show_what_differs(tab):
    tab.open(screen="runs", environment="SyntheticBall").click("hyperparameters.buffer_size")
    assert [row["hyperparameters.buffer_size"] for row in tab.rows("runs")] == ["12000"] * 3 + ["200000"] * 3
    tab.click("Tick ball-ppo-1", "checkbox").click("Tick ball-sac-1", "checkbox").click(
        "Compare the 2 ticked runs", "link"
    )
    assert list(tab.lines()) == ["ball-ppo-1", "ball-sac-1"]
    assert {"Setting": "trainer_type", "ball-ppo-1": "ppo", "ball-sac-1": "sac"} in tab.rows("differences")
    tab.click("History", "link")
    changes = {row["Run"].split()[0]: row["What changed"] for row in tab.rows("history")}
    assert "algorithm PPO → SAC" in changes["ball-sac-1"] and changes["ball-sac-2"] == "no setting changed but the seed"


def test_a_runs_page(tab, site):
    ((run_id, settings, tags),) = site.lab.sql("""
        select run_id, (select count(*) from configs c where c.run_id = r.run_id),
            (select count(distinct tag) from metrics m where m.run_id = r.run_id)
        from runs r where environment = 'SyntheticBigWall'""")
    tab.open(screen="run", id=run_id, charts=100)
    assert "reached lesson" in tab.text(".facts") and "Lesson" in tab.charts()[1]["title"]
    assert len(tab.charts()) == tags + 1 and len(tab.csv(settings)) == settings
    ((step, score),) = site.lab.sql(f"select env_step, score from best_checkpoints where run_id = '{run_id}'")
    assert [(mark["x"], mark["value"]) for mark in tab.charts()[0]["marks"] if mark["isBest"]] == [(step, score)]
    assert "best checkpoint missing" in [row["Finding"] for row in tab.rows("findings")]

    tab.open(screen="run", id=site.ids["sb3/Cart/PPO-0"])
    assert [(row["Score"], row["File"]) for row in tab.rows("checkpoints")] == [
        ("no score", "sb3/Cart/PPO-0/best_model.zip")
    ]
    assert not re.search("null|undefined|NaN|false", tab.text())
    assert "There is no such run" in tab.open(screen="run", id="gone").text()


def test_health_is_sorted_counted_and_filtered(tab, site):
    counts = dict(
        site.lab.sql("""select severity, count(*)
        from (select severity from run_health union all select severity from problems) group by all""")
    )
    tab.open(screen="health")
    order = ["error", "warning", "note"]
    severities = [row["Severity"] for row in tab.rows("findings")]
    assert severities == sorted(severities, key=order.index) and len(set(severities)) > 1
    tab.click(f"{counts['warning']} warnings")
    assert {row["Severity"] for row in tab.csv(counts["warning"])} == {"warning"}
    (row,) = tab.click("1 error").rows("findings")
    assert "evaluations.npz" in row["Detail"]
    tab.open(screen="runs", environment="(all)", **{"runs.search": "odd"})
    assert "unreadable file" in tab.rows("runs")[0]["Run"]


def test_a_table_saves_all_its_rows_and_a_chart_its_title_and_legend(tab):
    tab.open(screen="runs", environment="Many").click("Score").click("Next")
    assert [row["Score"] for row in tab.rows("runs")] == ["8", "6", "4", "2", "0"]
    saved = tab.csv(30)
    assert [float(row["Score"]) for row in saved] == list(range(58, -1, -2))
    assert {row["sum (label)"] for row in saved} == {"'=1+1"}

    tab.open(environment="Cart", show="groups", theme="dark")
    picture = tab.download("Save Training reward as SVG")
    assert {"Training reward · Cart", "PPO", "DQN", "Environment steps"} < set(
        ElementTree.fromstring(picture).itertext()
    )
    assert b"var(" not in picture
    image = pytest.importorskip("PIL.Image").open(io.BytesIO(tab.download("Save Training reward as PNG")))
    assert image.format == "PNG" and len(image.getcolors(2**24)) > 100


def test_names_stay_text_and_no_other_script_runs(tab, site):
    for screen in SCREENS:
        tab.open(screen=screen, environment=MARKUP, show="runs")
        assert "<b>&amp;" in tab.text() or MARKUP in tab.text()
    tab.open(environment=MARKUP, show="groups")
    assert (
        f"Training reward · {MARKUP}" in ElementTree.fromstring(tab.download("Save Training reward as SVG")).itertext()
    )
    assert f"note={MARKUP}" in tab.open(screen="run", id=site.ids["odd/<b>&amp;"]).texts(".facts dd")
    assert (tab.page.title(), tab.page.locator("img").count(), tab.page.locator("script").count()) == (
        "Run · runlake",
        0,
        3,
    )

    assert tab.complaints == []
    assert tab.page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    tab.page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert tab.page.evaluate("window.ran") is None
    assert tab.complaints and all("Content Security Policy" in text for text in tab.complaints)
    tab.complaints.clear()


def test_on_a_phone_in_the_dark(browser, address):
    with tab_at(browser, address, **PHONE, color_scheme="dark") as tab:
        for screen in reversed(SCREENS):
            tab.open(screen=screen, environment="SyntheticBall")
            assert tab.page.evaluate("document.documentElement.scrollWidth") == 390
            if screen in ("leaderboard", "runs", "history"):
                score, heading, bar = (
                    tab.page.locator(one).first.bounding_box() for one in ("th:has-text('Score')", "h2", "header")
                )
                assert score["x"] + score["width"] <= 390 and heading["y"] >= bar["y"] + bar["height"]
        assert tab.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"

        tab.open(environment="SyntheticBall", metric=["train", "tag:Policy/Entropy", "tag:Losses/Value Loss"])
        chart = tab.page.locator("line-chart").first.bounding_box()
        touches = tab.page.context.new_cdp_session(tab.page)
        for kind, rise in (("touchStart", 0), ("touchMove", 60), ("touchMove", 150)):
            touches.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": chart["y"] + 100 - rise}]}
            )
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        tab.page.wait_for_function("() => scrollY > 50")
        assert "zoom" not in tab.page.url


def test_by_keyboard_alone(tab):
    def tab_to(name):
        for _ in range(80):
            tab.page.keyboard.press("Tab")
            if tab.page.evaluate(
                "() => document.activeElement.ariaLabel ?? document.activeElement.textContent"
            ).startswith(name):
                return
        raise AssertionError(f"Tab does not reach {name}")

    tab.open(environment="Cart", show="runs")
    tab_to("PPO-2")
    tab.press("Space")
    assert "PPO-2" not in tab.lines()
    tab.press("Space")  # so the focus has stayed
    assert "PPO-2" in tab.lines()
    tab_to("Chart of Training reward")
    tab.press("+")
    assert tab.charts()[0]["zoom"] == pytest.approx([15, 30])
    tab.press("Shift+ArrowLeft")
    assert tab.charts()[0]["zoom"] == pytest.approx([11.25, 26.25])
    tab.press("0")
    assert tab.charts()[0]["zoom"] is None
