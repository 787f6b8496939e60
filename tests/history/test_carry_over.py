"""What a run gets back from the warehouse when its files no longer say it."""

import polars as pl
import pytest

from helpers.history import LOG, changes_of, record_of, rows_of, run_of
from runlake.flows.history.carry_over import carry_over
from runlake.flows.history.kept_checkpoints import pruned_checkpoints
from runlake.flows.history.losses import Losses
from runlake.transforms.model.run import Rows, Segment


def store(run, **fields):
    """Return a run's record and stored rows, beside another's, and the loss of its log."""
    record = record_of(run, "a", **fields)
    stored = rows_of(record_of(run_of("t0", rewards=[99] * 9), "other"), record)
    return record, stored, Losses(changes_of(departed=[LOG]), "/results/a", [], False)


def rewards(run):
    return [reward for rows in run.episodes for reward in rows.frame["reward"]]


@pytest.mark.parametrize(
    ("now", "kept", "wanted"), [([1], 2, [1, 2, 3]), ([2, 4], 2, [1, 2, 3, 4]), ([1, 2, 3], 0, [1, 2, 3])]
)
def test_stored_rows_stay_unless_another_file_supplies_them(now, kept, wanted):
    run = run_of("t1", rewards=now)
    assert carry_over(run, *store(run_of("t1", rewards=[1, 2, 3]))).rows.total() == kept
    assert rewards(run) == wanted


def test_settings_and_attributes_come_back_but_new_values_and_labels_do_not_give_way():
    before, run = run_of("t1"), run_of("t1")
    before.add_settings({"lr": 0.1, "gamma": 0.9})
    before.add_attribute("version", "torch", "2.0")
    before.add_attribute("label", "paper", "yes")
    run.add_settings({"lr": 0.5})
    record, stored, losses = store(before)
    losses.has_news = True
    assert carry_over(run, record, stored, losses).settings == {"gamma": '["log"]'}
    assert {key: setting.value_number for key, setting in run.settings.items()} == {"lr": 0.5, "gamma": 0.9}
    assert run.attributes == {("version", "torch"): "2.0"}


def test_a_fact_from_the_files_outweighs_a_guess_and_one_from_a_rule_is_not_kept():
    record, stored, losses = store(run_of("t1", algorithm="PPO", environment="Ruled", seed=3, inferred={"seed"}))
    record.as_read = {"environment": None}
    run = run_of("t1", algorithm="DQN", inferred={"algorithm"})
    carry_over(run, record, stored, losses)
    assert (run.algorithm, run.environment, run.seed, run.inferred) == ("PPO", None, 3, {"seed"})


def test_the_rows_of_segments_come_back():
    before, run = run_of("t1"), run_of("t1")
    before.slabs = [Segment("first", 2, lambda: Rows(pl.DataFrame({"value": [1.0, 2.0]}), {"tag": "loss"}))]
    carry_over(run, *store(before))
    assert run.metrics[0].frame.select("tag", "value").rows() == [("loss", 1), ("loss", 2)]


def save(step, path, **columns):
    return {"step": step, "path": path, "is_final": False, "superseded": False, "created_at": None} | columns


def test_a_checkpoint_is_pruned_unless_another_has_its_step_or_file():
    listed = [save(300, "300.pt"), save(400, "best.pt"), save(500, None)]
    stored = [save(100, "100.pt"), save(150, "150.pt"), save(200, "best.pt"), save(300, "old.pt"), save(50, None)]
    pruned = pruned_checkpoints(listed, stored, {"300.pt", "best.pt", None}, {"150.pt"}, None)
    assert [(row["step"], row["file_exists"], row["remembered"]) for row in pruned] == [
        (100, False, True),
        (150, True, True),
        (50, False, True),
    ]


def test_a_pruned_checkpoint_is_final_only_without_another_and_superseded_if_older_than_the_run():
    stored = [save(1, "a", created_at=5.0), save(2, "b", created_at=15.0, is_final=True)]
    for has_final in (False, True):
        pruned = pruned_checkpoints([save(3, "c", is_final=has_final)], stored, {"c"}, set(), 10.0)
        assert [(row["superseded"], row["is_final"]) for row in pruned] == [(True, False), (False, not has_final)]
