"""Which runs are copies of one another, and which of them counts."""

import itertools

import pytest

from helpers.history import record_of, rows_of, run_of, state_of
from runlake.flows.history import linking, update

RISING = list(range(100))
FLAT = [-200] * 100


def at(name, run, **fields):
    return record_of(run, name, claim=f"acme /results/{name}", **fields)


def timed(rewards, **fields):
    return run_of("t1", rewards=rewards, started_at=1.0, **fields)


def duplicates(*records):
    """Return each duplicate's original, having checked that the order of the runs does not matter."""
    answers = []
    for order in itertools.permutations(records):
        linking.link(state_of(*order), rows_of(*order))
        answers.append({record.run_id: record.row["duplicate_of"] for record in records if record.row["duplicate_of"]})
    assert all(answer == answers[0] for answer in answers)
    return answers[0]


def test_copies_taken_at_any_time_point_to_the_longest():
    copies = [at("a", timed(RISING[:3])), at("b", timed(RISING[:70])), at("long", timed(RISING))]
    assert duplicates(*copies) == {"a": "long", "b": "long"}


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ({"source_state": "missing"}, {"source_state": "overwritten"}),
        ({}, {"source_state": "missing", "rule_count": 3}),
        ({"rule_count": 3}, {}),
    ],
)
def test_what_outweighs_a_shorter_path(winner, loser):
    assert duplicates(at("a", timed(RISING), **loser), at("longer", timed(RISING), **winner)) == {"a": "longer"}
    assert duplicates(at("b", timed(RISING)), at("another", timed(RISING))) == {"another": "b"}


@pytest.mark.parametrize(
    "other",
    [
        run_of("t2", rewards=RISING, started_at=2.0),
        timed([*RISING[:-1], 0]),
        timed([*RISING[:70], 0]),
        timed([0, 0, *RISING[2:50]]),
        timed(RISING, seed=2),
        timed(RISING, behavior="Cube"),
        timed([]),
    ],
)
def test_runs_that_differ_in_anything_are_two(other):
    assert duplicates(at("a", timed(RISING, seed=1)), at("b", other)) == {}


def test_without_a_clock_a_flat_series_is_no_evidence_unless_the_file_was_moved():
    flat, rising = run_of("row", rewards=FLAT), run_of("row", rewards=RISING)
    assert duplicates(at("a", rising), at("b", rising)) == {"b": "a"}
    assert duplicates(at("a", flat), at("b", flat)) == {}
    assert duplicates(at("a", flat, source_state="missing", modified=5), at("b", flat, modified=6)) == {}
    assert duplicates(at("a", flat, source_state="missing", modified=5), at("b", flat, modified=5)) == {"a": "b"}


def test_a_seed_from_the_path_parts_runs_on_disk_but_not_a_renamed_one():
    first, second = (timed(RISING, seed=seed, inferred={"seed"}) for seed in (1, 2))
    assert duplicates(at("a", first), at("b", second)) == {}
    assert duplicates(at("a", first, source_state="missing"), at("b", second)) == {"a": "b"}


def test_a_copy_counts_once_its_original_is_forgotten():
    state = state_of(at("a", timed(RISING)), at("copy", timed(RISING)))
    linking.link(state, rows_of(*state.runs.values()))
    assert state.runs["copy"].row["duplicate_of"] == "a"
    update.forget(state, {"a"})
    linking.link(state, rows_of())
    assert (state.runs["copy"].row["duplicate_of"], list(state.claims)) == (None, ["acme /results/copy"])


def test_a_warm_start_points_to_its_sibling_folder():
    state = state_of(at("a", run_of("t1")), at("b", run_of("t2", parent="a")), at("c", run_of("t3", parent="c")))
    linking.link(state, rows_of(*state.runs.values()))
    assert [record.row["parent_run_id"] for record in state.runs.values()] == [None, "a", None]
