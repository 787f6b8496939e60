"""The folders of Weights & Biases. The real SDK wrote the fixture; the logs that are written here are synthetic."""

import json
import math
import shutil
import struct
import zlib

import pytest

from helpers import secrets
from helpers.lake import TRAINERS
from helpers.results import START, Lab, assert_same_rows
from runlake.readers import read_folder
from runlake.transforms import readers
from runlake.transforms.formats.wandb import framing

[OWN] = (TRAINERS / "wandb/wandb").glob("*-own")
LOG = (OWN / "run-own.wandb").read_bytes()
FOLDER = "wandb/run-20240101_100000-abc"


def field(number, value):
    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def items(values):
    return b"".join(field(1, field(1, key) + field(16, json.dumps(value))) for key, value in values.items())


def write(folder, content, name="run-abc.wandb"):
    (folder / FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / FOLDER / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / FOLDER / name


def synthetic(folder, rows, config=None, records=()):
    """Write and read a log of one block, as SDKs did that kept a dictionary in one item."""
    history = [field(2, items({"_step": at, "_timestamp": START + at} | row)) for at, row in enumerate(rows)]
    typed = [
        b"\1" + record for record in (field(17, field(1, "abc") + field(4, items(config or {}))), *records, *history)
    ]
    write(folder, framing.MAGIC + b"".join(struct.pack("<IH", zlib.crc32(one), len(one) - 1) + one for one in typed))
    [found] = read_folder(folder).runs
    return found


def points(found, tag):
    return found.metrics.filter(tag=tag).select("step", "step_unit", "value").rows()


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("sdk"))
    shutil.copytree(TRAINERS / "wandb", lab.results, dirs_exist_ok=True)
    lab.ingest()
    return lab


def of(run):
    return f"run_id = (select run_id from runs where path like '%-{run}')"


def test_facts_and_the_last_value_of_each_setting(sdk):
    facts = "name, framework_version, environment, seed, status, reward_tag, total_steps"
    assert sdk.sql(f"select {facts} from runs where {of('own')}") == [
        ("brave-fox-1", "0.22.3", "CartPole-v1", 1, "finished", "train.episode_return", 200)
    ]
    settings = dict(sdk.sql(f"select key, value from configs where {of('own')}"))
    assert (settings["gamma"], settings["optim.lr"]) == ("0.98", "0.2")
    assert sdk.sql("select step, path from checkpoints") == [(200, f"wandb/{OWN.name}/files/model_200.pt")]
    assert sdk.sql("from problems") == []


def test_numbers_are_metrics_and_media_are_not(sdk):
    found = dict(sdk.sql(f"select tag, list(value order by step) from metrics where {of('own')} group by tag"))
    assert found.keys() == {"env_step", "train.episode_return", "solved", "loss"}
    assert math.isnan(found["loss"][0]) and found["loss"][1:3] == [math.inf, 0.5]
    assert sum(found["solved"]) == 5
    curve = sdk.sql(f"select env_step, reward from reward_curves where {of('own')} order by 1")
    assert curve == [(10 * episode, episode) for episode in range(1, 21)]


def test_a_copy_of_event_files_has_their_episodes_and_is_the_duplicate(sdk):
    episodes = sdk.sql(f"select env_step, reward, length from episodes where {of('copy')} order by 1")
    assert episodes == [(20 * episode, episode, 20) for episode in range(1, 6)]
    assert sdk.sql("select framework, seed from runs where run_id in (select duplicate_of from runs)") == [
        ("cleanrl", 2)
    ]


def test_calls_of_log_are_no_environment_steps(sdk):
    assert sdk.sql(f"select status, reward_tag, total_steps from runs where {of('calls')}") == [
        ("stopped", "rollout/ep_rew_mean", None)
    ]
    assert sdk.sql(f"select distinct step_unit from metrics where {of('calls')}") == [(None,)]


def test_nothing_personal_is_stored(sdk, monkeypatch):
    monkeypatch.setattr(secrets, "FAKE", "planted")
    assert secrets.files_with_secrets(sdk.results)
    assert secrets.files_with_secrets(sdk.warehouse) == []


@pytest.mark.slow
def test_a_live_log_is_followed(lab):
    lab.configure(live_minutes=10)
    write(lab.results, LOG[:20_000])
    lab.ingest()
    [(run_id, status)] = lab.sql("select run_id, status from runs")
    assert (status, lab.column("select code from problems")) == ("running", ["being_written"])
    assert 0 < lab.column("select count(*) from reward_curves")[0] < 20
    write(lab.results, LOG)
    lab.ingest()
    assert lab.sql("select run_id, status from runs") == [(run_id, "finished")]
    assert_same_rows(lab.tables(), lab.fresh())


def test_a_record_may_span_two_batches(tmp_path, monkeypatch):
    write(tmp_path, LOG)
    [whole] = read_folder(tmp_path).runs
    monkeypatch.setattr(framing, "_BLOCKS_AT_ONCE", 1)
    assert read_folder(tmp_path).runs[0].metrics.equals(whole.metrics)


def test_damage_costs_only_the_rest_of_its_block(tmp_path):
    write(tmp_path, LOG[:10_000] + bytes(50) + LOG[10_050:])
    content = read_folder(tmp_path)
    rewards = [value for _, _, value in points(content.runs[0], "train.episode_return")]
    assert [problem.code for problem in content.problems] == ["checksum"]
    assert (rewards[0], rewards[-1]) == (1, 20) and len(rewards) < 20


@pytest.mark.parametrize(
    ("content", "code"),
    [(b"something else", "malformed"), (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "lfs_pointer")],
)
def test_another_file_under_the_name_is_reported(tmp_path, content, code):
    write(tmp_path, content)
    assert [problem.code for problem in read_folder(tmp_path).problems] == [code]


def test_values_in_an_unknown_form_are_reported(tmp_path):
    synthetic(tmp_path, [], records=[field(2, field(1, field(1, "reward") + b"\x18\x05"))])
    assert [problem.code for problem in read_folder(tmp_path).problems] == ["malformed"]


@pytest.mark.parametrize(
    ("tag", "key", "steps", "expected"),
    [
        ("episode_reward", "global_step", [10, 30], [(10, "env_step"), (30, "env_step")]),
        ("reward", "global_step", [10, 30], [(10, None), (30, None)]),
        ("reward", "train/global_step", [10, 30], [(10, "update"), (30, "update")]),
        ("reward", "episode", [1, 2], [(1, "episode"), (2, "episode")]),
        ("reward", "steps", [30, 10], [(0, None), (1, None)]),
        ("reward", "_step", [10, 30], [(10, None), (30, None)]),
        ("rollout/ep_rew_mean", "_step", [10, 30], [(10, "env_step"), (30, "env_step")]),
    ],
)
def test_the_axis_and_its_unit(tmp_path, tag, key, steps, expected):
    found = synthetic(tmp_path, [{tag: 1.5, key: step} for step in steps])
    assert [point[:2] for point in points(found, tag)] == expected


def test_a_defined_axis_goes_before_the_usual_one(tmp_path):
    rows = [{"test/score": 1, "loss": 2, "round": 7, "global_step": 50}]
    found = synthetic(tmp_path, rows, records=[field(12, field(2, "test/*") + field(4, "round"))])
    assert (points(found, "test/score"), points(found, "loss")) == ([(7, None, 1)], [(50, None, 2)])


def test_a_dictionary_in_one_item(tmp_path):
    found = synthetic(tmp_path, [{"loss": {"td": 0.5, "plot": {"size": 3, "_type": "image-file"}}}])
    assert found.metrics.select("tag", "value").rows() == [("loss.td", 0.5)]


def test_a_number_that_was_logged_as_text(tmp_path):
    found = synthetic(tmp_path, [{"flat": "1.50", "note": "3 left", "in": {"flat": "2", "note": "good"}}])
    assert found.metrics.select("tag", "value").rows() == [("flat", 1.5), ("in.flat", 2)]


def test_a_folder_from_before_the_binary_log(tmp_path):
    rows = [{"episode_reward": n, "global_step": 10 * n, "loss": {"td": 1}, "_timestamp": START + n} for n in (1, 2)]
    write(tmp_path, "".join(f"{json.dumps(row)}\n" for row in rows), "wandb-history.jsonl")
    write(tmp_path, json.dumps(rows[-1]), "wandb-summary.json")
    write(tmp_path, "wandb_version: 1\n_wandb:\n  value: {cli_version: 0.9.7}\nseed:\n  value: 4\n", "config.yaml")
    [found] = read_folder(tmp_path).runs
    assert (found.run.framework_version, found.run.seed, list(found.run.settings)) == ("0.9.7", 4, ["seed"])
    assert points(found, "episode_reward") == [(10, "env_step", 1), (20, "env_step", 2)]
    assert len(points(found, "loss.td")) == 2


def test_a_summary_is_no_run(tmp_path):
    write(tmp_path, '{"episode_reward": 3, "global_step": 10}', "files/wandb-summary.json")
    content = read_folder(tmp_path)
    assert (content.runs, [problem.code for problem in content.problems]) == ([], ["not_a_run"])


def test_media_code_and_logs_are_skipped_and_a_scripts_own_results_are_not(tmp_path):
    write(tmp_path, LOG)
    for folder in ("files/media", "files/code", "logs", "files/logs"):
        write(tmp_path, "episode,reward\n1,5\n2,6\n3,8\n", f"{folder}/{folder.replace('/', '_')}.csv")
    assert sorted(found.run.name for found in read_folder(tmp_path).runs) == ["brave-fox-1", "files_logs"]


@pytest.mark.slow
def test_it_takes_over_from_the_general_readers(lab, monkeypatch):
    rows = [json.dumps({"episode_reward": n, "global_step": 10 * n, "_timestamp": START + n}) for n in (1, 2, 3)]
    write(lab.results / "old", "\n".join([*rows, ""]), "wandb-history.jsonl")
    write(lab.results / "new", LOG)
    write(lab.results / "new", rows[-1], "files/wandb-summary.json")
    known = dict(readers.registry().readers)
    with monkeypatch.context() as patch:
        patch.delitem(readers.registry().readers, "wandb")
        readers.revision_of_all.cache_clear()
        lab.ingest()
    readers.registry().readers.clear()
    readers.registry().readers.update(known)  # in their order
    readers.revision_of_all.cache_clear()
    before = dict(lab.sql("select path[:3], run_id from runs where framework = 'csv'"))
    lab.ingest()
    assert lab.sql("select path[:3], framework from runs order by 1") == [("new", "wandb"), ("old", "wandb")]
    assert lab.column("select run_id from runs where path like 'old%'") == [before["old"]]
