"""`runlake.toml`."""

import re
from datetime import UTC, datetime

import pytest

import runlake
from helpers.events import EventFile
from helpers.lake import invoke
from helpers.results import START, monitor
from runlake.core.config import find_warehouse
from runlake.core.rules import compile_pattern


@pytest.mark.slow
def test_rules_capture_and_set_and_take_effect_at_the_next_ingest(lab):
    monitor(lab.results / "sweep/ppo/lr0.1/seed7", [1])
    monitor(lab.results / "other", [2], START + 1)
    lab.ingest()
    lab.configure("""
        [[rules]]
        path = "sweep/{algorithm}/lr{rate}/seed{seed}"
        variant = "rate {rate}"
        [[rules]]
        path = "sweep"
        environment = "Mine-v0"
        mode = "test"
        labels = { team = "O'Neil", pilot = true }
        [[rules]]
        path = "nowhere"
        seed = 1
    """)
    result = lab.ingest()
    assert (result.runs_read, result.notes) == (1, ["The rule for 'nowhere' matches no run here."])
    facts = "select algorithm, environment, seed, mode, phase from runs join episodes using (run_id) where reward = 1"
    assert lab.sql(facts) == [("PPO", "Mine-v0", 7, "test", "test")]
    labels = "select key, value from run_attributes where kind = 'label'"
    assert dict(lab.sql(labels)) == {"rate": "0.1", "variant": "rate 0.1", "team": "O'Neil", "pilot": "true"}
    lab.configure()
    lab.ingest()
    assert (lab.sql(facts)[0][:2], lab.sql(labels)) == (("PPO", "CartPole-v1"), [])


@pytest.mark.slow
def test_a_named_reward_tag_needs_a_unit_to_be_on_the_step_axis(lab):
    EventFile().scalars("score", {10: 1.0, 20: 3.0}).write(lab.results / "mine")
    rule = '[[rules]]\npath = "mine"\nreward_tag = "score"\n'
    lab.configure(rule)
    assert "step_unit" in lab.ingest().problems[0]["message"]
    assert lab.sql("select env_step, reward from reward_curves order by 2") == [(None, 1), (None, 3)]
    lab.configure(rule + 'step_unit = "env_step"')
    assert lab.ingest().problems == []
    assert lab.sql("select env_step, reward from reward_curves order by 2") == [(10, 1), (20, 3)]
    lab.configure(rule.replace("score", "scroe"))
    assert "did not log" in lab.ingest().problems[0]["message"]


@pytest.mark.slow
def test_a_time_zone_dates_logs_that_have_none(lab):
    lines = ["Start training!", "Episode: 1/1, Reward: 9.000, Step: 9", "Finish training!"]
    (lab.results / "log.txt").write_text("".join(f"2023-01-02 08:00:00 - r - INFO: - {line}\n" for line in lines))
    lab.ingest()
    assert lab.column("select started_at from runs") == [None]
    lab.configure('time_zone = "Asia/Shanghai"')
    lab.ingest()
    assert lab.column("select started_at from runs") == [datetime(2023, 1, 2, tzinfo=UTC)]


def test_sources_exclusions_and_warehouse_come_from_the_nearest_file(lab):
    monitor(lab.results / "good", [1])
    monitor(lab.results / "x/debug-3/run", [2])
    lab.configure('warehouse = "lake"\nsources = ["results"]\nexclude = ["debug-*"]')
    assert invoke("ingest", cwd=lab.results).returncode == 0
    assert runlake.connect(lab.folder / "lake").execute("select name from runs").fetchall() == [("good",)]


@pytest.mark.slow
def test_excluding_a_stored_run_neither_removes_it_nor_calls_it_missing(lab):
    monitor(lab.results / "debug", [1])
    lab.ingest()
    lab.configure('exclude = ["debug"]')
    assert [problem["code"] for problem in lab.ingest().problems] == ["excluded"]
    assert lab.column("select source_state from runs") == ["present"]
    assert lab.ingest().ingest_id is None


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("sorces = []", "unknown field `sorces`. The keys here are warehouse, sources"),
        ('sources = "results"', "sources: Expected `array`"),
        ("exclude = [1]", "exclude[1]: Expected `str`"),
        ('time_zone = "Mars/Base"', "time_zone: 'Mars/Base' is no time zone"),
        ("grace_minutes = -1", "grace_minutes: Expected `float` >= 0"),
        ('[[rules]]\nalgorithm = "x"', "rules[1]: Object missing required field `path`"),
        ('[[rules]]\npath = "a"\n[[rules]]\npath = "b"\nseed = "1"', "rules[2].seed: Expected `int`, got"),
        ('[[rules]]\npath = "a"\nmode = "eval"', "rules[1]: mode must be one of"),
        ('[[rules]]\npath = "a"\nvariant = "{lr}"', "rules[1]: variant uses {lr}, which the rule's path does not"),
        ('[[rules]]\npath = "a"\nsead = 1', "unknown field `sead`. The keys here are path, algorithm"),
        ('[[rules]]\npath = "a"\nlabels.lr = [1]', "rules[1]: labels.lr must be text"),
        ('reference_scores.Pong = { low = "3", high = 4 }', "reference_scores.Pong.low: Expected `float`"),
        ("[reference_scores]\nPong = { low = 3, high = 3 }", "reference_scores.Pong: needs low and high"),
        ('[rules]\npath = "a"', "rules: Expected `array`, got `object`. Begin each rule with [[rules]]"),
        ("grace_minutes = true", "grace_minutes: Expected `float`"),
        ("= 3", "line 2"),
    ],
)
def test_a_mistake_is_named_with_its_key(lab, text, key):
    lab.configure(text)
    with pytest.raises(runlake.RunlakeError, match=rf"runlake\.toml: .*{re.escape(key)}"):
        lab.ingest()


def test_a_mistake_in_a_rule_stops_no_query(tmp_path, monkeypatch):
    monkeypatch.delenv("RUNLAKE_WAREHOUSE", raising=False)
    (tmp_path / "runlake.toml").write_text('warehouse = "lake"\n[[rules]]\nseed = "x"')
    assert find_warehouse(config=tmp_path / "runlake.toml") == (tmp_path / "lake").resolve()


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("run", "/a/myrun", False),
        ("a/*", "/a/b/c", False),
        ("a/**/c", "/a/c", True),
        ("a/**/c", "/a/b/b/c", True),
        ("a/**", "/x/a", True),
        ("/a/b", "/x/a/b", False),
        ("run[1].x", "/run[1].x", True),
        ("a\\b", "/a/b", True),
    ],
)
def test_patterns_match_whole_names(pattern, path, matches):
    assert bool(compile_pattern(pattern).search(path)) == matches


@pytest.mark.slow
def test_user_views_are_built_in_and_a_broken_one_is_a_problem(lab):
    monitor(lab.results / "a", [1, 5])
    views = lab.folder / "views"
    views.mkdir()
    (views / "a doubled.sql").write_text("select twice(top) as top from z_top; -- uses later files", "utf-8-sig")
    (views / "macros.sql").write_text("-- mine\ncreate macro twice(x) as 2 * x;")
    (views / "z_top.sql").write_text("create view z_top as select max(reward) as top from episodes")
    (views / "broken.sql").write_text("select nothing from episodes")
    (views / "taken.sql").write_text("create or replace view runs as select 1")
    (views / "writes.sql").write_text(f"copy runs to '{lab.folder.as_posix()}/out.csv'")
    lab.configure('views = "views"\n[reference_scores]\n"Cart\'Pole" = { low = 1, high = 9.5 }')
    lab.ingest()
    assert lab.sql('from "a doubled"') == [(10,)]
    assert lab.sql("from reference_scores") == [("Cart'Pole", 1, 9.5)]
    assert lab.column("select path from problems order by 1") == ["broken.sql", "taken.sql", "writes.sql"]
    assert not (lab.folder / "out.csv").exists()
    assert lab.ingest().ingest_id is None
    (views / "broken.sql").write_text("select count(*) from episodes")
    assert lab.ingest().runs_read == 0
    assert lab.sql("from broken") == [(2,)]
