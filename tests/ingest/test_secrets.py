"""No secret reaches a warehouse, none splits repeats, and an upgrade removes those that are there."""

import json
import shutil

import pytest

from helpers.events import EventFile
from helpers.lake import FIXTURES
from helpers.results import assert_same_rows
from helpers.secrets import FAKE, files_with_secrets, write_runs
from runlake.readers import Claim, Reader, Run, read_folder
from runlake.transforms import readers
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, resume
from runlake.transforms.model.redaction import redact
from runlake.transforms.model.secrets import holds_secret, mask
from runlake.transforms.model.settings import Setting, config_id, flatten

REPEATS = "select count(*) from runs group by config_id"


def stored(settings):
    return redact(Run("run", settings=flatten({"lr": 0.1} | settings))).settings


SECRET_NAMES = """wandb_api_key hub_token token hf.token password db.Password dbPassword db_pass redis_password apiKey
    wandb.key env.AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID client_secret credentials.user api_keys.mine
    wandb_api_key.value headers.Authorization headers.X-Api-Key slack_webhook_url"""


@pytest.mark.parametrize("key", SECRET_NAMES.split())
def test_a_setting_that_is_named_as_a_secret_loses_its_value_and_splits_no_repeats(key):
    for value in (FAKE, 123456, [FAKE]):
        assert stored({key: value})[key] == Setting(None, "<removed>", None, "text", True)
    assert stored({key: None})[key].value is None
    assert len({config_id(stored(settings)) for settings in ({key: FAKE}, {key: None}, {key: ""}, {})}) == 1


def test_settings_that_only_sound_like_secrets_stay():
    names = """max_tokens pad_token eos_token tokenizer tokenizer_path key_dim obs_key env_key key exclude_keys monkey
    token_dim token.dim forward_pass secret_word_length PWD author max_token_len_per_gpu"""
    settings = dict.fromkeys(names.split(), "<|reserved_special_token_0|>") | {
        "cache_key": "0123456789abcdef0123",
        "has_access_key": True,
        "loss_weights.token": 0.5,
        "command": "train --max-tokens 512 --use-auth-token --pad_token=x",
        "urls": ["http://host:8080/models/a@v1?level=3", "git+ssh://git@host/a", "abfs://box@account/a"],
        "tokens": [{"eos_token": "</s>", "key": "rgb"}, ""],
    }
    assert stored(settings) == flatten({"lr": 0.1} | settings)
    assert not holds_secret(settings | {"spans": {"loss/token": [1, 2000, 5]}})


@pytest.mark.parametrize(
    ("given", "without"),
    [
        ([{"name": "wandb", "init": {"api_key": FAKE}}], [{"name": "wandb", "init": {}}]),
        (["train", "--hub-token", FAKE, "--lr", 3, f"wandb.api_key={FAKE}"], ["train", "--lr", 3]),
        (f"WANDB_API_KEY={FAKE} train --password '{FAKE} b' --lr 3 --token={FAKE}", "train --lr 3"),
        (f"postgresql://me:{FAKE}@db:5432/study", "postgresql://db:5432/study"),
        (f"redis://:a/b@{FAKE}@db", "redis://db"),
        (f"https://{FAKE}@host/repo.git", "https://host/repo.git"),
        ([f"https://host/a.zip?X-Amz-Date=2024&X-Amz-Signature={FAKE}"], ["https://host/a.zip"]),
        (f"https://host/a?se=2024&sig={FAKE}", "https://host/a"),
        (f"https://host/a?token={FAKE}&level=3", "https://host/a?level=3"),
    ],
)
def test_a_value_is_stored_as_if_no_secret_had_been_given(given, without):
    assert stored({"launch": given}) == flatten({"lr": 0.1, "launch": without})
    assert holds_secret({"launch": given}) and not holds_secret({"launch": without})


@pytest.mark.parametrize(
    "text",
    [
        "|lr|3|\n|hub_token|{}|\n|seed|1|",
        "Namespace(lr=3, api_key='{}', seed=1)",
        "Namespace(password={})",
        '{{"lr":3,"password":"{}","seed":1}}',
        '"{{\\"password\\": \\"{}\\"}}"',
        "db:\n  password: {}\n  port: 5",
        "\tapi_key:\t{}\n\tlr:\t3",
        "Server=db;Password={};Database=study",
        "failed on ['train', '--token', '{}']",
        "api_key is '{}', which is no number",
        "a line that was cut: 'password': '{}",
    ],
)
def test_text_keeps_all_but_the_secret(text):
    assert mask(text.format(FAKE)) == text.format("<removed>") == mask(text.format("<removed>"))


def test_a_key_is_known_by_its_shape_under_any_name():
    assert stored({"login": "hf_" + "Fake" * 9})["login"].value == "<removed>"
    assert stored({"acme_token": "fake0123456789ab"})["acme_token"].value == "<removed>"
    assert mask("password: two words\nsent Bearer fakefakefakefake") == "password: <removed>\nsent <removed>"


@pytest.mark.slow
def test_no_reader_stores_a_secret_and_repeats_pool(lab):
    for seed in (1, 2):
        write_runs(lab.results, seed)
    result = lab.ingest()
    assert files_with_secrets(lab.warehouse) == [] and FAKE not in repr(result)
    assert lab.column(REPEATS) == [2] * 6
    assert lab.column("select distinct value from run_attributes where key = 'command'") == [
        "train --hub-token <removed>"
    ]
    assert lab.column("select count(*) from problems where message like '%password=<removed>%'") == [2]
    content = read_folder(lab.results)
    assert FAKE not in repr(content.problems)
    shown = [(key, setting.value) for found in content.runs for key, setting in found.run.settings.items()]
    assert sorted(shown, key=repr) == sorted(lab.sql("select key, value from configs"), key=repr)


class Careless(Reader):
    name = "careless"

    def claim(self, folder):
        return [Claim(file.location, [file]) for file in folder.files.values()]

    def read(self, claim):
        if claim.name.startswith("broken"):
            raise ConnectionError(f"no answer from mysql://me:{FAKE}@db")
        run = Run(claim.name)
        run.settings["hub_token"] = Setting(None, FAKE, None, "text", False)
        run.settings["hooks"] = Setting(None, f"[{{'password': '{FAKE}'}}]", None, "list", False)
        run.attributes["login", "password"] = FAKE
        claim.memo["seen"] = {"api_key": FAKE}
        yield run


def test_a_plug_in_that_fills_a_run_directly_stores_no_secret(lab, monkeypatch):
    (lab.results / "whole.txt").write_text("1")
    assert FAKE not in repr(read_folder(lab.results, Careless()))
    (lab.results / "broken.txt").write_text("1")
    monkeypatch.setitem(readers.registry().readers, "careless", Careless())
    monkeypatch.setitem(readers.registry().faults, "other", f"ValueError: api_key={FAKE}")
    result = lab.ingest()
    assert lab.column("select value from run_attributes where kind <> 'name'") == ["<removed>"]
    assert lab.column("select message from problems")[0].endswith("no answer from mysql://db")
    assert any("api_key=<removed>" in note for note in result.notes)
    assert files_with_secrets(lab.warehouse) == []


@pytest.mark.slow
def test_a_large_event_file_leaves_no_secret_in_the_resume_state_and_still_resumes(lab, monkeypatch):
    monkeypatch.setattr(log, "LARGE_BYTES", 0)
    monkeypatch.setattr(log, "SMALL_BYTES", 0)
    monkeypatch.setattr(resume, "SEGMENT_BYTES", 6000)
    monkeypatch.setattr(framing, "CHUNK_BYTES", 2000)
    events = EventFile().hparams({"hub_token": FAKE, "lr": 0.1}).text("args", json.dumps({"password": FAKE}))
    events.scalars("loss", dict.fromkeys(range(1000), 1)).write(lab.results / "run")
    lab.ingest()
    starts, decode = [], resume.decode_segment
    monkeypatch.setattr(resume, "decode_segment", lambda *given: starts.append(given[2]) or decode(*given))
    events.scalar("loss", 1000, 2).write(lab.results / "run")
    lab.ingest()
    assert len(starts) == 2 and starts[0] == 0  # the segment with the secret, and the last
    assert files_with_secrets(lab.warehouse) == []
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.slow
def test_an_upgrade_removes_the_secrets_of_gone_runs_which_then_pool_with_their_repeats(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1-secrets.zip", lab.warehouse)
    export = lab.folder / "export"
    lab.invoke("export", export)
    held = {name.split("/")[2] for name in files_with_secrets(lab.warehouse)}
    assert held >= {"configs", "run_attributes", "runs", "problems", "state.json.z"} and files_with_secrets(export)
    assert lab.column(REPEATS) == [1] * 12
    keys = "select run_id, key from configs order by all"
    before = lab.sql(keys)

    write_runs(lab.results, 3)
    lab.ingest()
    assert files_with_secrets(lab.warehouse) == []
    assert not (lab.warehouse / "kinds.json").exists()
    assert lab.column(REPEATS) == [3] * 6
    assert set(before) < set(lab.sql(keys))
    lab.invoke("export", export)
    assert files_with_secrets(export) == []
