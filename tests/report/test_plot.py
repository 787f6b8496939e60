import itertools
import re

import numpy as np
import pytest

from helpers.pictures import connected, small, sweep
from helpers.rows import Rows
from runlake.core.errors import RunlakeError
from runlake.report.colors import PALETTE
from runlake.report.curves import Choices, read_curves
from runlake.report.figures.bands import default_band
from runlake.report.figures.looks import GREY
from runlake.report.figures.options import KINDS, Options
from runlake.report.selection import Filters, select_runs

matplotlib = pytest.importorskip("matplotlib", reason="the plot extra is not installed")

from matplotlib.figure import Figure  # noqa: E402
from matplotlib.text import Text  # noqa: E402

from runlake.report.figures import plot  # noqa: E402
from runlake.report.figures.style import styled  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:Glyph")]
CART = Filters(environments=["cart"])


@pytest.fixture(scope="module")
def lake():
    return small()


@pytest.fixture
def draw(tmp_path):
    """Return a figure and the remarks. With a name, it is also written."""

    def draw(connection, filters=None, name=None, **options):
        return plot.make_figure(connection, "s1", Options(**options), filters or Filters(), name and tmp_path / name)

    return draw


@pytest.fixture(scope="module")
def contest():
    """Two algorithms with three learning rates in two environments. B always scores 10 more than A."""
    rows = Rows()
    for environment, algorithm, (rate, score) in itertools.product("EF", "AB", {0.1: 0, 0.2: 1, 0.4: 5}.items()):
        score += 10 * (algorithm == "B")
        run_id = f"{environment}{algorithm}{rate}"
        rows.run(run_id, {"lr": rate}, environment=environment, algorithm=algorithm)
        rows.episodes(run_id, [score] * 10, range(10, 101, 10))
    return connected(rows)


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words(figure):
    return " ".join(text.get_text() for text in texts(figure)).replace("\n", " ").replace("\xa0", " ")


def legend_colors(figure):
    (legend,) = figure.legends
    return {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}


def assert_text_is_clear(figure):
    """No text leaves the figure, or covers other text or a chart."""
    with matplotlib.rc_context(figure.settings):  # as when it is saved
        renderer = figure.canvas.get_renderer()  # not that of the last file, which has another resolution
        boxes = [one.get_tightbbox(renderer) for one in (*figure.texts, *figure.legends, *figure.axes)]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in itertools.combinations(boxes, 2))


def test_a_panel_has_the_means_band_run_counts_and_caveats(lake, draw):
    figure, remarks = draw(lake, CART, band="ci")
    (axes,) = figure.axes
    solid, dotted = axes.lines[-2:]
    np.testing.assert_array_equal(solid.get_xydata(), [[1, 20], [2, 40], [3, np.nan]])
    np.testing.assert_array_equal(dotted.get_ydata(), [np.nan, 40, 45])
    band = axes.collections[-1].get_paths()[0].vertices
    margin = 4.302653 * 10 / 3**0.5
    assert sorted({y for x, y in band if x == 1}) == pytest.approx([20 - margin, 20 + margin], abs=1e-3)
    assert axes.get_ylim()[1] < 70  # the band of the last two runs reaches 235
    for expected in ("PPO (2 to 3 runs)", "DQN (1 run) [1]", "[1] steps are estimated", "caps differ"):
        assert expected in words(figure)
    assert "Left out, 1 run (no training reward logged): only-nan" in words(figure)
    assert "Left out, 1 run (a test run): trial" in remarks
    assert_text_is_clear(figure)


def test_an_environment_with_no_panel_is_mentioned(lake, draw):
    figure, _ = draw(lake, axis="steps")
    assert len(figure.axes) == 2
    assert "Left out, 1 run (no step counts): stepless" in words(figure)


@pytest.mark.parametrize(
    ("choices", "label", "x", "means"),
    [
        (Choices(axis="seconds", bin_width=1), "PPO · sb3", [1, 2], [30, 45]),
        (Choices(phase="eval"), "PPO · sb3", [1, 2, 3], [7, 8, 9]),
        (Choices(metric="elo"), "PPO · sb3", [1, 2], [1200, 1300]),
        (Choices(group_by="algorithm", budget=2, axis="episodes"), "PPO", [1, 2], [20, 40]),
    ],
)
def test_choices_reach_the_macro(lake, choices, label, x, means):
    curve = read_curves(lake, choices)["Cart"][0]
    assert (curve.label, list(curve.x), list(curve.mean)) == (label, x, means)


def test_runs_that_do_not_overlap_are_not_joined_and_a_lone_point_shows(draw):
    rows = Rows()
    for run_id, steps in {"early": [1, 2], "late": [9]}.items():
        rows.run(run_id)
        rows.episodes(run_id, steps, steps)
    figure, _ = draw(connected(rows))
    solid, dotted, dot = figure.axes[0].lines
    assert np.isnan(solid.get_ydata()).all()
    np.testing.assert_array_equal(dotted.get_ydata(), [1, 2, np.nan, 9])
    assert dot.get_xydata().tolist() == [[9, 9]]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (Filters(environments=["maze [v2]"]), ["stepless"]),
        (Filters(algorithms=["dqn", "SAC"]), ["dqn", "only-nan"]),
        (Filters(runs=["ppo-*"], where="final_reward > 40 -- the good ones"), ["ppo-1", "ppo-2"]),
    ],
)
def test_filters(lake, filters, expected):
    assert [run.run_id for run in select_runs(lake, filters)] == expected


@pytest.mark.parametrize(
    ("filters", "options", "message"),
    [
        (Filters(algorithms=["PPO", "DQM"]), Options(), "No run has the algorithm 'DQM'.*DQN"),
        (Filters(environments=["Maze*"], algorithms=["PPO"]), Options(), "No run passes all the filters"),
        (Filters(where="sed = 1"), Options(), "Cannot use the condition 'sed = 1'"),
        (Filters(where="seed = 99"), Options(), "No run meets"),
        (Filters(runs=["stepless"]), Options(axis="steps"), r"\(no step counts\): stepless\nTry --axis episodes"),
        (Filters(runs=["dqn"]), Options(budget=0.5), r"\(no point within the budget\): dqn"),
        (CART, Options(metric="it's"), "No run has the metric"),
    ],
)
def test_nothing_to_draw_says_why_and_keeps_the_old_file(lake, tmp_path, filters, options, message):
    path = tmp_path / "plot.png"
    path.write_text("old")
    with pytest.raises(RunlakeError, match=message):
        plot.make_figure(lake, "s1", options, filters, path)
    assert path.read_text() == "old"


def test_an_empty_warehouse_and_an_unknown_ending(draw):
    connection = Rows().connection
    with pytest.raises(RunlakeError, match="has no runs"):
        draw(connection)
    with pytest.raises(RunlakeError, match=r"plot\.jpg: unknown file ending.*\.png, \.svg, \.pdf"):
        draw(connection, name="plot.jpg")


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("new/a.pdf", b"%PDF")])
def test_awkward_names_stay_text_in_every_format(draw, tmp_path, name, start):
    rows = Rows()
    long = "a-very-long-name-" * 30 + "END"
    for score, label in enumerate([r"$\broken{ costs $5", "学习率 скорость", "no\U0010fffdfont\x1b", long, "--> <b>"]):
        rows.scored(f"r{score}", score, algorithm="_own", environment="$x^$", labels={"variant": label})
    with matplotlib.rc_context({"text.usetex": True}):
        figure, remarks = draw(connected(rows), name=name, title="$1 or $2", style="current")
    assert (tmp_path / name).read_bytes().startswith(start)
    for expected in (r"$\broken{ costs $5", "$x^$", "скорость", r"no\U0010fffdfont\x1b", "END (1 run)"):
        assert expected in words(figure)
    assert "学习率" in words(figure) or r"\u5b66\u4e60\u7387" in words(figure)
    assert "No installed font has" in remarks[-1]
    assert not any(text.get_parse_math() or text.get_usetex() for text in texts(figure))
    assert_text_is_clear(figure)


def test_many_variants_and_environments(draw, tmp_path, monkeypatch):
    connection = sweep(runs=75, episodes=5, environments=5)
    figure, remarks = draw(connection, top=12)
    assert [len(axes.lines) for axes in figure.axes] == [15] * 5
    assert words(figure).count("3 more") == 5
    assert "lr=0.0075 " in words(figure) and "lr=0.0001 " not in words(figure)
    assert remarks[0].startswith("In grey, without a label: 15 curves")
    assert_text_is_clear(figure)

    monkeypatch.setattr(plot, "MOST_PANELS", 4)
    with pytest.raises(RunlakeError, match=r"5 environments are too many.*\.pdf"):
        draw(connection)
    draw(connection, name="all.pdf", top=1)
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "all.pdf").read_bytes())) == 2


def test_runs_with_no_steps_or_no_training_reward_get_panels_of_their_own(draw):
    rows = Rows()
    rows.scored("counted", 1, config_id=None)
    rows.run("logged", config_id=None, reward_tag="r")
    rows.add("metrics", run_id="logged", tag="r", step=[1, 2], value=[3, 4])
    rows.run("evaluated", config_id=None)
    rows.add("evaluations", run_id="evaluated", step=[1, 2], reward=[5, 6])
    figure, remarks = draw(connected(rows))
    assert remarks == []
    assert [(axes.get_xlabel(), axes.get_ylabel(), list(axes.lines[0].get_ydata())) for axes in figure.axes] == [
        ("Environment steps", "Training reward", [1]),
        ("Logged steps", "Training reward", [3, 4]),
        ("Logged steps", "Evaluation reward", [5, 6]),
    ]


@pytest.mark.parametrize(("band", "ends"), [(None, [10, 30]), ("se", [20 - 10 / 3**0.5, 20 + 10 / 3**0.5])])
def test_bands(lake, draw, band, ends):
    figure, _ = draw(lake, CART, band=band)
    assert sorted({y for x, y in figure.axes[0].collections[-1].get_paths()[0].vertices if x == 1}) == pytest.approx(
        ends
    )


def test_named_runs_keep_their_names_and_colours_in_any_company(lake, draw):
    three, remarks = draw(lake, Filters(runs=["ppo-*"]), notes=False, budget="common")
    one, _ = draw(lake, Filters(runs=["ppo-2"]), notes=False)
    assert sorted(legend_colors(three)) == ["ppo-0", "ppo-1", "ppo-2"]
    assert len(set(legend_colors(three).values())) == 3
    assert legend_colors(one).items() <= legend_colors(three).items()
    assert max(line.get_xdata()[-1] for line in three.axes[0].lines) == 2
    assert not three.texts and remarks[0].startswith("Lines: one run each, up to the shortest")


@pytest.mark.parametrize("kind", KINDS[1:])
def test_each_kind_shows_its_numbers_at_a_columns_width(contest, draw, kind):
    figure, _ = draw(contest, kind=kind, width=3.25)
    axes = figure.axes[0]
    if kind == "intervals":
        assert [bar.get_segments()[0][0, 0] for bar in figure.axes[2].collections] == pytest.approx([12 / 15, 2 / 15])
    elif kind == "improvement":
        assert (axes.get_yticklabels()[0].get_text(), axes.texts[0].get_text()) == ("B", "A")
        assert axes.collections[0].get_segments()[0][0, 0] == 1
    elif kind == "profile":
        assert [line.get_ydata()[25] for line in axes.lines] == [0, 1]
    elif kind == "efficiency":
        assert axes.lines[0].get_xydata()[-1] == pytest.approx([100, 7 / 4 / 15])
    else:
        assert [label.get_text() for label in axes.get_xticklabels()] == ["0.1", "0.2", "0.4"]
        assert list(axes.lines[0].get_ydata()) == [0, 1, 5]
    if figure.legends:
        assert {name[0]: color for name, color in legend_colors(figure).items()} == {"A": PALETTE[0], "B": PALETTE[1]}
    assert figure.get_figwidth() == 3.25
    assert_text_is_clear(figure)


def test_a_figure_that_ranks_a_metric_says_which_way(draw):
    rows = Rows()
    for loss, algorithm in enumerate("AB"):
        rows.scored(algorithm, loss, algorithm=algorithm)
        rows.add("metrics", run_id=algorithm, tag="loss", step=[1, 2], value=[loss, loss])
    connection = connected(rows)
    assert "Higher counts as better." in words(draw(connection, kind="intervals", metric="loss")[0])
    assert "Higher counts" not in words(draw(connection, kind="intervals")[0])


def test_a_figure_saved_later_keeps_its_record_and_its_text(lake, draw, tmp_path):
    figure, _ = draw(lake, CART, width=3.25, style="ggplot")
    assert figure.axes[0].lines[-1].get_color() not in PALETTE
    for form, sign in {"png": b"tEXt", "svg": b">Cart</text>", "pdf": b"/FontFile2"}.items():
        figure.savefig(tmp_path / f"a.{form}")
        content = (tmp_path / f"a.{form}").read_bytes()
        assert sign in content and b'"snapshot": "s1"' in content and b'"width": 3.25' in content


def test_a_method_keeps_its_colour_and_place_in_the_legend_where_it_comes_last(draw):
    rows, names = Rows(), list("ABCDEFGHIJK")
    for place, name in enumerate(names):
        rows.scored(f"up{name}", place, algorithm=name, environment="Up")
        rows.scored(f"down{name}", -place, algorithm=name, environment="Down")
    connection = connected(rows)
    figure, remarks = draw(connection, notes=False)
    colors = legend_colors(figure)
    assert list(colors) == names and not any("grey" in remark for remark in remarks)
    up = {line.get_ydata()[0]: line.get_color() for line in figure.axes[1].lines}
    assert [up[place] for place in range(len(names))] == list(colors.values())
    few, _ = draw(connection, Filters(algorithms=["C", "J"], environments=["Up"]), notes=False)
    assert legend_colors(few) == {"J": colors["J"], "C": colors["C"]}


def test_many_runs_are_dealt_into_panels_by_age_unless_top_is_given(draw):
    rows = Rows()
    for age in range(21):
        rows.scored(f"run{20 - age}", age, started_at=f"2026-01-{age + 1:02}")
    connection = connected(rows)
    figure, remarks = draw(connection, group_by="run")
    assert [axes.get_title() for axes in figure.axes] == [f"Cart ({number} of 3)" for number in (1, 2, 3)]
    names = [{text.get_text() for text in axes.get_legend().get_texts()} for axes in figure.axes]
    assert names == [{f"run{number}" for number in range(start, start + 7)} for start in (14, 7, 0)]
    assert [len({line.get_color() for line in axes.lines}) for axes in figure.axes] == [7] * 3 and not remarks
    assert_text_is_clear(figure)
    assert len(draw(connection, group_by="run", top=21)[0].axes) == 1


def test_effects_are_by_default_of_a_setting_that_is_no_budget(draw):
    rows = Rows()
    for number, budget in enumerate([100, 200, 300]):
        rows.scored(f"run{number}", number, settings={"length": budget, "width": number % 2}, step_budget=budget)
    assert draw(connected(rows), kind="effects")[0].axes[0].get_xlabel() == "width"


def test_grey_curves_do_not_set_the_axes(draw):
    rows = Rows()
    for name, rewards in {"A": [1, 2], "B": [-1000, -900, -800]}.items():
        rows.run(name, algorithm=name)
        rows.episodes(name, rewards, range(1, len(rewards) + 1))
    (axes,) = draw(connected(rows), top=1)[0].axes
    assert [line.get_color() for line in axes.lines] == [GREY, PALETTE[0]]
    assert (*axes.get_xlim(), *axes.get_ylim()) == pytest.approx((0, 2, 1, 2), abs=0.1)


def test_two_runs_get_their_range_and_small_panels_have_numbers_enough(draw):
    rows = Rows()
    for environment, (seed, reward) in itertools.product("EF", enumerate([3000, 3900])):
        rows.run(f"{environment}{seed}", environment=environment)
        rows.episodes(f"{environment}{seed}", [0, reward], [1_000_000, 3_000_000])
    figure, _ = draw(connected(rows), width=3.25)
    axes = figure.axes[0]
    assert "Bands: lowest to highest run." in words(figure) and 3900 < axes.get_ylim()[1] < 4100
    for ticks, (low, high) in ((axes.get_xticks(), axes.get_xlim()), (axes.get_yticks(), axes.get_ylim())):
        assert sum(low <= tick <= high for tick in ticks) >= 3
    assert_text_is_clear(figure)


def test_a_few_short_groups_do_not_turn_every_band_into_a_range():
    assert default_band([8, 8, 8, 4, 1], tolerated=0.25) == "ci"
    assert default_band([8, 8, 4], tolerated=0.25) == default_band([8, 8, 8, 4]) == "range"


def test_effects_count_only_the_runs_that_they_show_and_keep_labels_level(draw):
    rows = Rows()
    for run_id, environment, code in (("a", "E", "My_Implementation"), ("b", "E", "Theirs"), ("c", "F", "Theirs")):
        rows.scored(run_id, 1, environment=environment, labels={"code": code})
    figure, _ = draw(connected(rows), kind="effects", setting="code", width=2.5)
    assert "2 runs in 1 environment" in words(figure)
    assert [label.get_rotation() for label in figure.axes[0].get_xticklabels()] == [0, 0]
    assert_text_is_clear(figure)


@pytest.mark.parametrize(("style", "width"), [(None, 1.2), ("current", 3)])
def test_the_users_style_counts_only_when_asked_for(style, width):
    with matplotlib.rc_context({"lines.linewidth": 3}), styled(style, []):
        assert matplotlib.rcParams["lines.linewidth"] == width


def test_drawing_into_the_users_axes(lake):
    mine = Figure()
    left, right = mine.subplots(1, 2)
    figure, remarks = plot.draw_into(lake, Options(), CART, right)
    assert figure is mine and right.lines and not left.lines
    assert "Caveat for DQN in Cart: steps are estimated." in remarks
