"""Which stored run a freshly read one continues, and its id."""

import pytest

from helpers.history import KEY, LOG, changes_of, record_of, rows_of, run_of
from runlake.flows.history.continuity import Evidence
from runlake.flows.history.identity import identify

IDS = ["84edaeaf1cbf426a", "da8eadee823e9b28", "4f7c02fe31d6cced"]


def read(runs, earlier=(), damaged=False, **changes):
    seen = {record.claim: changes_of(record.claim, **changes) for record in earlier}
    return identify(KEY, runs, earlier, Evidence(seen, damaged, rows_of(*earlier)))


def stored(run, key=KEY, **fields):
    [match], _ = identify(key, [run], [], None)
    return record_of(run, match.run_id, claim=key, **fields)


def test_an_id_is_the_released_hash_of_claim_behavior_and_first_fingerprint():
    runs = [run_of("t1"), run_of("t2"), run_of("t1", behavior="Ball")]
    assert [match.run_id for match in read(runs).matches] == IDS
    assert read([run_of("t1", "later", rewards=[7, 8])]).matches[0].run_id == IDS[0]


def test_runs_of_one_claim_that_start_alike_get_ids_of_their_own():
    assert len({match.run_id for match in read([run_of("t1") for _ in range(3)]).matches}) == 3


def test_a_run_that_grows_or_resumes_is_the_same_run():
    before = stored(run_of("t1"))
    [match], fates = read([run_of("t1", "t2", rewards=[1, 2])], [before])
    assert (match.run_id, match.earlier, fates) == (before.run_id, before, {})


def test_a_new_fingerprint_is_a_new_training():
    before = stored(run_of("t1"))
    [match], fates = read([run_of("t2")], [before])
    assert (match.earlier, fates) == (None, {before.run_id: "overwritten"})
    assert match.run_id != before.run_id


def test_a_run_whose_start_file_is_gone_keeps_its_id_and_fingerprints():
    before = stored(run_of("t1", "t2"))
    [match], fates = read([run_of("t2")], [before])
    assert (match.run_id, match.run.marks) == (before.run_id, ["t1", "t2"])
    assert fates == {}


def test_an_overwritten_run_is_never_continued_by_another():
    before = stored(run_of("t1", "t2"), source_state="overwritten")
    [match], fates = read([run_of("t2")], [before])
    assert (match.earlier, fates) == (None, {before.run_id: "overwritten"})


def test_a_behavior_that_is_gone_is_missing_and_not_overwritten():
    ball, cube = stored(run_of("t1", behavior="Ball")), stored(run_of("t1", behavior="Cube"))
    [match], fates = read([run_of("t1", behavior="Cube")], [ball, cube])
    assert (match.earlier, fates) == (cube, {ball.run_id: "missing"})


def test_a_run_with_no_results_gives_way():
    empty = stored(run_of("t1", rewards=[]))
    [match], fates = read([run_of("t2")], [empty])
    assert (match.earlier, fates) == (None, {})
    assert read([], [empty]).fates == {}
    assert read([], [empty], departed=[LOG]).fates == {empty.run_id: "missing"}


def test_a_run_stands_in_for_the_nameless_one_that_its_damaged_file_gives():
    before = stored(run_of("t1", behavior="Ball"))
    [match], fates = read([run_of(rewards=[])], [before], damaged=True)
    assert (match.run_id, match.run.behavior, match.earlier, fates) == (before.run_id, "Ball", before, {})
    assert read([run_of(rewards=[])], [before]).fates == {before.run_id: "missing"}


def test_pieces_that_were_ingested_before_the_whole_leave_no_run_behind():
    pieces = [stored(run_of(start), f"{KEY}/{start}") for start in ("t1", "t2")]
    [match], fates = read([run_of("t1", "t2")], pieces)
    assert (match.run_id, match.earlier, fates) == (IDS[0], pieces[0], {})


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
    [match], fates = read([run_of(rewards=[], saves=now)], [before])
    assert (match.run_id == before.run_id, fates) == (same, {} if same else {before.run_id: "overwritten"})


@pytest.mark.parametrize(
    ("now", "same"), [([1, 2], True), ([1, 9, 3, 4], True), ([1, 2, 3, 9], False), ([1, 9], False)]
)
def test_a_first_row_proves_nothing(now, same):
    before = stored(run_of("first row", rewards=[1, 2, 3, 4]))
    [match], fates = read([run_of("first row", rewards=now)], [before])
    assert (match.run_id == before.run_id, fates) == (same, {} if same else {before.run_id: "overwritten"})


def test_a_resume_beside_a_surviving_file_is_the_same_run_only_if_the_start_file_was_deleted():
    before = stored(run_of("events:1", "events:2"))
    assert read([run_of("events:2", "events:3")], [before], departed=[LOG]).fates == {}
    assert read([run_of("events:2", "events:3")], [before]).fates == {before.run_id: "overwritten"}


def test_better_readers_keep_one_id_and_retire_the_rest():
    long, short = stored(run_of("t1", rewards=[1, 2]), f"{KEY}/long"), stored(run_of("t2"), f"{KEY}/short")
    [match], fates = read([run_of("new")], [short, long], untouched=True, new_readers=True)
    assert (match.run_id, fates) == (long.run_id, {short.run_id: "retired"})
