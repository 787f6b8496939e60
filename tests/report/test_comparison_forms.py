"""How a comparison is printed, from synthetic results. LaTeX is compiled by a real TeX."""

import re
import shutil
import string
import subprocess
import sys

import pytest

from runlake.report.comparison.printing import print_comparison
from runlake.report.comparison.results import Comparison, MethodResult
from runlake.report.comparison.scoring import Scoring


def mean(environment, method, value, standing, runs=5, caveats=(), budget=1e6):
    low, high = (value - 12.34, value + 12.34) if runs > 1 else (None, None)
    return MethodResult(
        environment, method, "mean", value, low, high, runs, standing, None, budget, "env_step", 1, caveats
    )


def iqm(method, value):
    return MethodResult(
        None, method, "iqm", value, value - 0.1, value + 0.1, 10, environment_count=2, caveats=["scaled"]
    )


SMALL = Comparison(
    Scoring(budget=1e6),
    [
        mean("Ant", "SAC", 4177.2, "best", caveats=["estimated", "warm start"]),
        mean("Ant", "PPO", 4170, "tied", caveats=["estimated"]),
        mean("Cart", "SAC", 499.96, "best", caveats=["estimated", "warm start", "capped"]),
        mean("Cart", "PPO", -0.0412, "untested", 1, caveats=["estimated", "capped", "one run"]),
    ],
    [iqm("SAC", 0.9), iqm("PPO", 0.05)],
    ["Leaves out 1 run (a test run): trial."],
)
SWEEP = Comparison(
    Scoring(),
    [
        mean(
            "Maze",
            f"PPO learning_rate=0.{n:04}, gamma=0.99, n_steps=2048",
            900 - n,
            "worse" if n else "best",
            3,
            [f"pools {n % 30}"],
            None,
        )
        for n in range(70)
    ],
    [],
    [],
)
WIDE = Comparison(
    Scoring(),
    [
        mean(place, method, 11044, "tied", runs)
        for runs, place in ((5, "Ant-v2"), (6, "HalfCheetah-v2"))
        for method in "ABCD"
    ],
    [iqm(method, 0.5) for method in "ABCD"],
    [],
)
NAMES = [string.punctuation, r"[x] \input{none} %", "*a--b ?` !` ''", "é ő λ=0.9 漢 😀 \x1b\n^^M", "$\\", "\u0301þ"]
AWKWARD = Comparison(
    Scoring(metric=string.punctuation),
    [mean(environment, method, -1e-7, "best", caveats=[method]) for environment in NAMES for method in NAMES],
    [iqm(method, 0) for method in NAMES],
    NAMES,
)


def has_tex():
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        return False
    return subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode == 0


@pytest.fixture
def printed(capsys):
    def run(comparison, form, width=None):
        print_comparison(comparison, form, width)
        return capsys.readouterr().out

    return run


def test_the_table_says_each_caveat_once_at_the_widest_place(printed):
    lines = printed(SMALL, "table").splitlines()
    assert lines[:6] == [
        "environment  PPO               SAC [a]",
        "-----------  ----------------  -----------------",
        "Ant            =4170 ± 12 (5)   *4177 ± 12 (5)",
        "Cart [b]     ?-0.041 (1) [c]   *500.0 ± 12.3 (5)",
        "IQM [d]         0.05             0.90",
        "             [-0.05, 0.15]     [0.80, 1.00]",
    ]
    assert "over the last tenth of the first 1,000,000 steps" in lines[10]
    assert lines[11:] == [
        "Throughout: estimated.",
        "Leaves out 1 run (a test run): trial.",
        "a: Warm start.",
        "b: Capped.",
        "c: One run.",
        "d: Scaled.",
    ]


def test_a_budget_that_differs_gets_a_note(printed):
    means = [mean._replace(budget=3836.0) if mean.environment == "Cart" else mean for mean in SMALL.means]
    lines = printed(SMALL._replace(means=means), "table").splitlines()
    assert "1,000,000 steps, unless a note says otherwise" in lines[10]
    assert lines[3].startswith("Cart [b,c]") and "b: Scored at 3,836 steps." in lines


def test_seventy_methods_are_a_list_that_fits_a_terminal(printed, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    text = printed(SWEEP, "table")
    assert max(map(len, text.splitlines())) <= 80
    assert text.count(" ± 12.3 ") == 70 and "*900.0 ± 12.3 [a]" in text and "ad: Pools 29." in text
    assert "the mean of 3 runs" in " ".join(text.split())


def test_intervals_go_under_their_means_before_methods_are_parted(printed, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "72")
    lines = [" ".join(line.split()) for line in printed(WIDE, "table").splitlines()]
    assert lines[0] == "environment A B C D"
    assert lines[2:4] == ["Ant-v2" + " =11044" * 4, " ".join(["± 12 (5)"] * 4)]
    assert printed(WIDE, "latex", width=4.25).count(r"\begin{tabular}{lcccc}") == 1
    assert printed(WIDE, "latex").count(r"\begin{tabular}{lr@{}lr@{}lr@{}lr@{}l}") == 1


def test_markdown_has_marks_and_no_markup_of_the_users(printed):
    assert printed(SMALL, "markdown").splitlines()[2] == "| Ant | =4170 ± 12 (5) | **4177** ± 12 (5) |"
    table = printed(AWKWARD, "markdown").split("\n\n")[0]
    assert {line.replace("\\\\", "").replace("\\|", "").count("|") for line in table.splitlines()} == {len(NAMES) + 2}


@pytest.mark.slow
@pytest.mark.skipif(not has_tex(), reason="needs pdflatex, booktabs and pdftotext")
def test_latex_compiles_fits_the_page_and_shows_names_as_they_are(printed, tmp_path):
    tables = [printed(comparison, "latex") for comparison in (SMALL, SWEEP, AWKWARD, WIDE)]
    tables[3] += f"{{\\hsize=4.25in\n{printed(WIDE, 'latex', width=4.25)}}}"
    assert r"Ant & \underline{4170}&\,{\scriptsize $\pm$12 (5)} & \textbf{4177}" in tables[0]
    body = f"\\begin{{table}}\\caption{{A}}\n{tables[0]}\\end{{table}}\n\n{tables[1]}\\clearpage\n{tables[2]}"
    body += f"\\clearpage\n{tables[3]}"
    page = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}"
    (tmp_path / "page.tex").write_text(page, encoding="ascii")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "page"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert re.findall("Overfull.*|Missing character.*", (tmp_path / "page.log").read_text("latin-1")) == []
    shown = subprocess.check_output(["pdftotext", "page.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert all(f"0.{n:04}" in shown for n in range(70))
    for text in (r"[x] \input{none} %", "*a--b", "λ=0.9", "(U+6F22)", "<=>?@"):
        assert text in shown
