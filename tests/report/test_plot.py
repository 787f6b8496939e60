import itertools
import re

import numpy as np
import pytest

from helpers.pictures import connected, small, sweep
from helpers.rows import Rows
from runlake.core.errors import RunlakeError
from runlake.report.curves import Choices, read_curves
from runlake.report.selection import Filters, select_runs

matplotlib = pytest.importorskip("matplotlib", reason="the plot extra is not installed")

from matplotlib.backends.backend_agg import FigureCanvasAgg  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

from runlake.report.figures import plot  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:Glyph")
CART = Filters(environments=["cart"])


@pytest.fixture(scope="module")
def lake():
    return small()


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Write a plot, and return the figure that was saved and the remarks."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))

    def draw(connection, filters=None, choices=None, name="plot.png", **options):
        remarks = plot.write_plot(connection, tmp_path / name, choices or Choices(), filters or Filters(), **options)
        return figures[-1], remarks

    return draw


def words(figure):
    return " ".join(text.get_text() for text in figure.texts)


def assert_text_is_clear(figure):
    """No text leaves the figure, or covers other text or a chart."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.texts]
    boxes += [axes.get_tightbbox(renderer) for axes in figure.axes]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in itertools.combinations(boxes, 2))


def test_a_panel_has_the_means_band_run_counts_and_caveats(lake, draw):
    figure, remarks = draw(lake, CART)
    (axes,) = figure.axes
    solid, dotted = axes.lines[-2:]
    np.testing.assert_array_equal(solid.get_xydata(), [[1, 20], [2, 40], [3, np.nan]])
    np.testing.assert_array_equal(dotted.get_ydata(), [np.nan, 40, 45])
    band = axes.collections[-1].get_paths()[0].vertices
    margin = 4.302653 * 10 / 3**0.5
    assert sorted({y for x, y in band if x == 1}) == pytest.approx([20 - margin, 20 + margin], abs=1e-3)
    assert axes.get_ylim()[1] < 60  # the band of the last two runs reaches 235
    for expected in ("PPO · sb3 (2 to 3 runs)", "DQN · sb3 (1 run) [1]", "[1] steps are estimated", "caps differ"):
        assert expected in words(figure)
    assert "Left out, 1 run (no training reward logged): only-nan" in words(figure)
    assert "Left out, 1 run (a test run): trial" in remarks
    assert_text_is_clear(figure)


def test_an_environment_with_no_panel_is_mentioned(lake, draw):
    figure, _ = draw(lake)
    assert len(figure.axes) == 2
    assert "With no panel, 1 run (no step counts): stepless" in words(figure)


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
    ("filters", "choices", "message"),
    [
        (Filters(algorithms=["PPO", "DQM"]), Choices(), "No run has the algorithm 'DQM'. There are: .*DQN, PPO"),
        (Filters(environments=["Maze*"], algorithms=["PPO"]), Choices(), "No run passes all the filters"),
        (Filters(where="sed = 1"), Choices(), "Cannot use the condition 'sed = 1'"),
        (Filters(where="seed = 99"), Choices(), "No run meets"),
        (Filters(runs=["stepless"]), Choices(), r"\(no step counts\): stepless\nTry --axis episodes"),
        (Filters(runs=["dqn"]), Choices(budget=0.5), r"\(no point within the budget\): dqn"),
        (CART, Choices(metric="it's"), "no run logged it's"),
    ],
)
def test_nothing_to_draw_says_why_and_keeps_the_old_file(lake, tmp_path, filters, choices, message):
    path = tmp_path / "plot.png"
    path.write_text("old")
    with pytest.raises(RunlakeError, match=message):
        plot.write_plot(lake, path, choices, filters)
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
        figure, remarks = draw(connected(rows), name=name, title="$1 or $2")
    assert (tmp_path / name).read_bytes().startswith(start)
    for expected in (r"_own · $\broken{ costs $5", "$x^$", "скорость", r"no\U0010fffdfont\x1b", "END (1 run)"):
        assert expected in words(figure)
    assert "学习率" in words(figure) or r"\u5b66\u4e60\u7387" in words(figure)
    assert "No installed font has" in remarks[-1]
    assert not any(text.get_parse_math() or text.get_usetex() for text in figure.texts)
    assert_text_is_clear(figure)


def test_many_variants_and_environments(draw, tmp_path, monkeypatch):
    connection = sweep(runs=75, episodes=5, environments=5)
    figure, remarks = draw(connection, top=12)
    assert [len(axes.lines) for axes in figure.axes] == [15] * 5
    assert words(figure).count("3 more, ending lower") == 5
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
    figure, remarks = draw(connected(rows), fallbacks=[Choices(axis="logged"), Choices(axis="logged", phase="eval")])
    assert remarks == []
    assert [(axes.get_xlabel(), axes.get_ylabel(), list(axes.lines[0].get_ydata())) for axes in figure.axes] == [
        ("Environment steps", "Training reward", [1]),
        ("Logged steps", "Training reward", [3, 4]),
        ("Logged steps", "Evaluation reward", [5, 6]),
    ]
