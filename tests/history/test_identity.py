"""Which stored run a freshly read one continues, and its id."""

import pytest

from helpers.history import KEY, record_of, run_of
from runlake.flows.history.identity import identify, saves

IDS = ["84edaeaf1cbf426a", "da8eadee823e9b28", "4f7c02fe31d6cced"]


def read(runs, earlier=(), damaged=False, saved=()):
    return identify(KEY, runs, earlier, damaged, lambda record: saves(saved))


def stored(run, **fields):
    [match], _ = read([run])
    return record_of(run, match.run_id, **fields)


def test_an_id_is_the_released_hash_of_claim_behavior_and_first_fingerprint():
    runs = [run_of("t1"), run_of("t2"), run_of("t1", behavior="Ball")]
    assert [match.run_id for match in read(runs).matches] == IDS
    assert read([run_of("t1", "later", rewards=[7, 8])]).matches[0].run_id == IDS[0]


def test_runs_of_one_claim_that_start_alike_get_ids_of_their_own():
    assert len({match.run_id for match in read([run_of("t1") for _ in range(3)]).matches}) == 3


def test_a_run_that_grows_or_resumes_is_the_same_run():
    before = stored(run_of("t1"))
    [match], left_behind = read([run_of("t1", "t2", rewards=[1, 2])], [before])
    assert (match.run_id, match.earlier, match.start_file_gone, left_behind) == (before.run_id, before, False, {})


def test_a_new_fingerprint_is_a_new_training():
    before = stored(run_of("t1"))
    [match], left_behind = read([run_of("t2")], [before])
    assert (match.earlier, left_behind) == (None, {before.run_id: "overwritten"})
    assert match.run_id != before.run_id


def test_a_run_whose_start_file_is_gone_keeps_its_id_and_fingerprints():
    before = stored(run_of("t1", "t2"))
    [match], left_behind = read([run_of("t2")], [before])
    assert (match.run_id, match.start_file_gone, match.run.marks) == (before.run_id, True, ["t1", "t2"])
    assert left_behind == {}


def test_an_overwritten_run_is_never_continued_by_another():
    before = stored(run_of("t1", "t2"), source_state="overwritten")
    [match], left_behind = read([run_of("t2")], [before])
    assert (match.earlier, left_behind) == (None, {before.run_id: "overwritten"})


def test_a_behavior_that_is_gone_is_missing_and_not_overwritten():
    ball, cube = stored(run_of("t1", behavior="Ball")), stored(run_of("t1", behavior="Cube"))
    [match], left_behind = read([run_of("t1", behavior="Cube")], [ball, cube])
    assert (match.earlier, left_behind) == (cube, {ball.run_id: "missing"})


def test_a_run_with_no_results_gives_way():
    empty = stored(run_of("t1", rewards=[]))
    [match], left_behind = read([run_of("t2")], [empty])
    assert (match.earlier, left_behind) == (None, {})
    assert read([], [empty]).left_behind == {empty.run_id: "missing"}


def test_a_run_stands_in_for_the_nameless_one_that_its_damaged_file_gives():
    before = stored(run_of("t1", behavior="Ball"))
    [match], left_behind = read([run_of(rewards=[])], [before], damaged=True)
    assert (match.run_id, match.run.behavior, match.earlier, left_behind) == (before.run_id, "Ball", before, {})
    assert read([run_of(rewards=[])], [before]).left_behind == {before.run_id: "missing"}


def test_pieces_that_were_ingested_before_the_whole_leave_no_run_behind():
    pieces = [record_of(run_of(start), start, claim=f"acme /results/a/{start}") for start in ("t1", "t2")]
    [match], left_behind = read([run_of("t1", "t2")], pieces)
    assert (match.run_id, match.earlier, left_behind) == (IDS[0], pieces[0], {})


@pytest.mark.parametrize(
    ("now", "same"),
    [
        ([(200, 2.0), (300, 3.0)], True),
        ([(300, 3.0), (400, 4.0)], True),  # all the earlier ones were pruned
        ([(100, 50.0)], False),
        ([(200, 50.0)], False),
    ],
)
def test_with_no_fingerprint_checkpoints_tell_trainings_apart(now, same):
    saved = [(100, 1.0), (200, 2.0)]
    before = stored(run_of(rewards=[], saves=saved))
    [match], left_behind = read([run_of(rewards=[], saves=now)], [before], saved=saved)
    assert (match.run_id == before.run_id, left_behind) == (same, {} if same else {before.run_id: "overwritten"})
