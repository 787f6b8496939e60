"""A run's folder as the SDK of Weights & Biases writes it offline. Shares no code with runlake or the SDK."""

import json
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.totals import Rows

_LOSSES = ("value_loss", "policy_loss", "entropy", "old_approx_kl", "approx_kl", "clipfrac", "explained_variance")
_TAGS = ("charts/learning_rate", "charts/SPS", *(f"losses/{name}" for name in _LOSSES))
_EPISODE_TAGS = ("charts/episodic_return", "charts/episodic_length")
_START, _BLOCK = 1_700_000_000, 32768


def wandb_run(folder: Path, seed: int, points: int) -> Rows:
    """CleanRL's PPO: a row of nine tags for each update, and one of two for an episode between updates."""
    random = np.random.default_rng(seed)
    config = {"exp_name": "ppo", "env_id": "CartPole-v1", "seed": seed}
    run = _field(1, f"id{seed}".encode()) + _field(4, _items(config, 1)) + _field(17, b"\x08" + _varint(_START + seed))
    records = [_field(17, run)]
    totals = {tag: [folder.name, tag, 0, 0, 0.0] for tag in (*_TAGS, *_EPISODE_TAGS)}
    for number in range(2 * max(points // len(totals), 1)):
        tags, step = _TAGS if number % 2 else _EPISODE_TAGS, 256 * (number + 1)
        row = dict(zip(tags, random.normal(size=len(tags)).tolist(), strict=True))
        if tags is _EPISODE_TAGS:
            row["charts/episodic_length"] = 512.0
        for tag, value in row.items():
            totals[tag][2:] = totals[tag][2] + 1, totals[tag][3] + step, totals[tag][4] + value
        seconds = number / 7
        row |= {"global_step": step, "_timestamp": _START + seed + seconds, "_runtime": seconds, "_step": number}
        history = _items(row, 2) + _field(2, b"\x08" + _varint(number))
        records.append(b"\x08" + _varint(len(records)) + _field(2, history))
    records.append(_field(18, b""))
    path = folder / f"offline-run-20231114_221320-id{seed}" / f"run-id{seed}.wandb"
    path.parent.mkdir(parents=True)
    path.write_bytes(_in_blocks(records))
    return list(totals.values())


def _items(values: dict[str, object], key_field: int) -> bytes:
    items = (_field(key_field, key.encode()) + _field(16, json.dumps(value).encode()) for key, value in values.items())
    return b"".join(_field(1, item) for item in items)


def _field(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _in_blocks(records: Iterable[bytes]) -> bytearray:
    data = bytearray(b":W&B\xe1\xbe\x00")
    for rest in records:
        is_first = True
        while rest:
            if (room := _BLOCK - len(data) % _BLOCK - 7) < 0:
                data += bytes(room + 7)
                continue
            part, rest = rest[:room], rest[room:]
            kind = (2 if rest else 1) if is_first else (3 if rest else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            is_first = False
    return data
