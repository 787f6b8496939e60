"""Event files with chosen wall times, serialised by tensorboardX's own messages.

    events = EventFile(start=1_700_000_000)
    events.text("hyperparameters", "|param|value|").scalars("reward", {1000: 0.5, 2000: 0.75})
    events.write(tmp_path / "run")

Each record comes a second after the one before, unless it is given a `time`.
"""

import struct
from pathlib import Path

import google_crc32c
import polars as pl
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.plugin_hparams_pb2 import HParamsPluginData
from tensorboardX.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboardX.proto.tensor_pb2 import TensorProto

from runlake.transforms.kit.events import read_events
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.model.run import Run

START = 1_700_000_000


def frame(data):
    """Return one record: the bytes with their length and both checksums."""

    def checksum(part):
        crc = google_crc32c.value(part)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(data))
    return length + checksum(length) + data + checksum(data)


def plugin(name, content=b""):
    return SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name=name, content=content))


class EventFile:
    def __init__(self, start=START, pid=100, count=0):
        self.name = f"events.out.tfevents.{int(start)}.host.{pid}.{count}"
        self.time = start
        self.records = [frame(Event(wall_time=start, file_version="brain.Event:2").SerializeToString())]

    def __bytes__(self):
        return b"".join(self.records)

    def write(self, folder, name=None):
        """Write the file, or write it again after more was added, and return its path."""
        path = Path(folder) / (name or self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(self))
        return path

    def values(self, values, step=0, time=None):
        """Add one event that holds these `Summary.Value` messages."""
        self.time = self.time + 1 if time is None else time
        event = Event(wall_time=self.time, step=step, summary=Summary(value=values))
        self.records.append(frame(event.SerializeToString()))
        return self

    def purge(self, step):
        """Add the marker that a writer opened with `purge_step` starts with."""
        event = Event(wall_time=self.time, step=step, session_log=SessionLog(status=SessionLog.START))
        self.records.append(frame(event.SerializeToString()))
        return self

    def scalar(self, tag, step, value, time=None):
        return self.values([Summary.Value(tag=tag, simple_value=value)], step, time)

    def scalars(self, tag, points):
        """Add a dict of values by step, or (step, value) pairs."""
        for step, value in points.items() if isinstance(points, dict) else points:
            self.scalar(tag, step, value)
        return self

    def tensor(self, tag, step, value, time=None, named=True):
        """Add a scalar as TensorFlow 2 writes it. Unless `named`, it leaves out the plugin's name."""
        tensor = TensorProto(dtype="DT_FLOAT", tensor_shape={}, tensor_content=struct.pack("<f", value))
        metadata = plugin("scalars") if named else None
        return self.values([Summary.Value(tag=tag, tensor=tensor, metadata=metadata)], step, time)

    def text(self, tag, text, step=0, time=None):
        """Add text, or a table as a list of rows. The tag is taken as it is: PyTorch would add `/text_summary`."""
        rows = [[text]] if isinstance(text, str) else text
        shape = [1] if isinstance(text, str) else [len(rows), len(rows[0])]
        cells = [cell.encode() for row in rows for cell in row]
        tensor = TensorProto(dtype="DT_STRING", tensor_shape={"dim": [{"size": n} for n in shape]}, string_val=cells)
        return self.values([Summary.Value(tag=tag, tensor=tensor, metadata=plugin("text"))], step, time)

    def histogram(self, tag, step, values, time=None):
        limits = sorted(set(values))
        histogram = HistogramProto(
            min=min(values),
            max=max(values),
            num=len(values),
            sum=sum(values),
            sum_squares=sum(value * value for value in values),
            bucket_limit=limits,
            bucket=[values.count(limit) for limit in limits],
        )
        return self.values([Summary.Value(tag=tag, histo=histogram)], step, time)

    def hparams(self, settings, time=None):
        data = HParamsPluginData()
        for key, value in settings.items():
            kind = {bool: "bool_value", str: "string_value"}.get(type(value), "number_value")
            setattr(data.session_start_info.hparams[key], kind, value)
        metadata = plugin("hparams", data.SerializeToString())
        return self.values([Summary.Value(tag="_hparams_/session_start_info", metadata=metadata)], 0, time)


def claim_of(*paths, fresh=False, **fields):
    """Return a claim of these files, as the crawl would list them, at the folder of the first."""
    files = [
        File(path.as_posix(), path.name, path.stat().st_size, 0, str(google_crc32c.value(path.read_bytes())), fresh)
        for path in paths
    ]
    return Claim(paths[0].parent.as_posix(), files, **fields)


def metrics_of(run):
    """Return a run's scalars, slabs too: tag, step, value, logged_at, launch, superseded and step_unit."""
    types = {"tag": pl.String, "step": pl.Int64, "value": pl.Float64, "logged_at": pl.Float64}
    types |= {"launch": pl.Int64, "superseded": pl.Boolean, "step_unit": pl.String}
    frames = [
        frame.with_columns(**{name: pl.lit(value) for name, value in constants.items()}).select(*types).cast(types)
        for frame, constants in [*run.metrics, *(slab.load() for slab in run.slabs)]
    ]
    return pl.concat([pl.DataFrame(schema=types), *frames])


def read_files(*paths, fresh=False, step_unit=None, **options):
    """Return the log, the rows of `metrics_of`, and the problems."""
    claim, run = claim_of(*paths, fresh=fresh), Run("run")
    log = read_events(claim, claim.files, **options)
    log.add_to(run, step_unit)
    return log, metrics_of(run), [problem for file in claim.files for problem in file.problems]
