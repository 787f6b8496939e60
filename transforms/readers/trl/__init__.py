"""Hugging Face's Trainer, and TRL's trainers that are built on it. A step is an update, and every reward is a mean.

layout.py finds a run's files, history.py makes one log of them, and facts.py adds settings, checkpoints and status.
"""

from collections.abc import Iterable

from runlake.transforms.kit.events import read_events
from runlake.transforms.kit.results import add_results
from runlake.transforms.kit.tags import Evaluations, Tags
from runlake.transforms.kit.tracker_tags import Tracked
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Claim, Head, Reader
from runlake.transforms.model.run import Run
from runlake.transforms.readers.trl import facts, history, layout


class TrlReader(Reader):
    name = "trl"
    has_separate_logs = True
    looks_for = "trainer_state.json and the event files of Hugging Face's Trainer"
    # A state file writes `reward` and `eval_reward`. Event files and trackers have `train/reward` and `eval/reward`.
    tags = Tags(
        step_units={".*": "update"},
        mean_reward=["reward", "objective/scores", "train/reward", "train/objective/scores"],
        evaluations=[Evaluations("eval_reward"), Evaluations("eval/reward")],
        rewardless=["loss", "train_loss", "eval_loss", "train/loss", "train_runtime"],
    )
    in_trackers = (
        Tracked(
            [("train/global_step", "train/epoch"), ("per_device_train_batch_size", "logging_strategy", "output_dir")],
            tags,
            incidental=facts.INCIDENTAL.pattern,
            complete=lambda run, log: facts.drop_own_personal(run),
        ),
    )

    def recognise(self, head: Head) -> str | None:
        return layout.kind_of(head)

    def claim(self, folder: Folder) -> Iterable[Claim]:
        return layout.claims_in(folder)

    def read(self, claim: Claim) -> Iterable[Run]:
        state_files, event_files = layout.logs_of(claim)
        states = history.read_states(state_files)
        events = read_events(claim, event_files)
        log = history.joined_log(states, events)
        run = Run(layout.name_of(claim), marks=log.start_fingerprints, pauses=events.pauses)
        run.started_at, run.ended_at = events.started_at, events.ended_at
        facts.add_settings(run, claim, states, events)
        facts.add_model_card(run, claim)
        add_results(run, log, self.tags)
        facts.add_status(run, states, log, has_events=bool(events.tags))
        facts.add_checkpoints(run, claim, states)
        return [run]


READER = TrlReader()
