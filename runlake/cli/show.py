"""`runlake show`: one run on one screen."""

from datetime import timedelta

import click

from runlake.cli.chart import chart
from runlake.cli.options import reading_options
from runlake.cli.wording import count_text, print_hanging, print_texts, score_text, size_text, unit_text
from runlake.report.models.saves import Save, read_saves
from runlake.report.runs.details import Details, Record, details_of
from runlake.report.runs.naming import runs_of_one_folder, with_pieces
from runlake.report.text.output import print_sentence, terminal_width
from runlake.warehouse.snapshot.source import Source

_MOST_SAVES = 8
_MOST_SETTINGS = 20


@click.command()
@click.argument("run")
@reading_options
def show(run: str, source: Source) -> None:
    """Show one run: facts, curve, settings, checkpoints and findings."""
    width = min(terminal_width() or 80, 100)
    with source.connect() as connection:
        for number, run_id in enumerate(runs_of_one_folder(connection, run)):
            details = details_of(connection, run_id, bins=max(width - 10, 2))
            if number:
                print()
            print_sentence(details.facts["name"] or run_id)
            for label, text in _facts(details).items():
                if text:
                    print_hanging(f"  {label:13}", text)
            _print_curve("ELO", details.elo_curve, width)
            is_sparse = details.facts["reward_kind"] == "checkpoint"
            _print_curve("Reward, known only at checkpoints" if is_sparse else "Reward", details.reward_curve, width)
            _print_settings(details)
            _print_saves(read_saves(connection, with_pieces(connection, [run_id])), details.facts["checkpoint_caveat"])
            print("\nFindings" if details.findings else "\nNo findings.")
            for finding in details.findings:
                print_hanging(f"  {finding['severity']}: ", finding["detail"])


def _facts(details: Details) -> dict[str, str | None]:
    run = details.facts

    def of_kind(kind: str) -> dict[str, str]:
        return {row["key"]: row["value"] for row in details.attributes if row["kind"] == kind}

    def joined(*parts: object) -> str:
        return ", ".join(str(part) for part in parts if part)

    steps = (
        run["total_steps"] is not None and f"{'about ' if run['total_steps_estimated'] else ''}{run['total_steps']:,}"
    )
    rewards = {"at the end": run["final_reward"], "at best": run["best_reward"], "on average": run["mean_reward"]}
    elo = of_kind("self_play").get("elo")
    return {
        "id": run["run_id"],
        "folder": joined(run["location"], run["source_state"] != "present" and run["source_state"]),
        "environment": run["environment"],
        "trainer": joined(" ".join(filter(None, (run["framework"], run["framework_version"]))), run["algorithm"]),
        "seed": None if run["seed"] is None else str(run["seed"]),
        "status": joined(run["status"], run["mode"] != "train" and run["mode"]),
        "started": run["started"],
        "took": run["duration_seconds"] and str(timedelta(seconds=round(run["duration_seconds"]))),
        "steps": f"{steps} of {run['step_budget']:,}" if steps and run["step_budget"] else steps or None,
        "reward": joined(*(f"{score_text(value)} {when}" for when, value in rewards.items() if value is not None)),
        "ELO": elo and f"{score_text(float(elo))} at the end",
        "lessons": joined(*(f"{name} reached {number or '?'}" for name, number in of_kind("curriculum").items())),
        "started from": run["parent"] or of_kind("launch").get("warm_start"),
        "copy of": run["original"],
        "part of": run["whole"],
        "labels": joined(*(f"{key}={value}" for key, value in of_kind("label").items())),
        "guessed": run["inferred"],
    }


def _print_curve(title: str, points: list[Record], width: int) -> None:
    if len(points) > 1:
        steps, values = ([point[name] for point in points] for name in ("x", "value"))
        lines = chart(steps, values, points[-1]["last"], unit_text(points[0]["unit"]), width)
        print("", title, *lines, sep="\n")


def _print_settings(details: Details) -> None:
    print()
    settings = details.unusual_settings
    if not settings:
        recorded = details.facts["setting_count"]
        print_sentence("No setting sets it apart from most runs like it." if recorded else "It recorded no settings.")
        return
    print("Settings that set it apart")
    rows = [
        [row["key"], row["value"], f"{row['usual']} ({row['usual_count']} of {row['peer_count']})"] for row in settings
    ]
    print_texts(["setting", "here", "other runs"], rows[:_MOST_SETTINGS], numeric=[])
    if len(rows) > _MOST_SETTINGS:
        print_sentence(f"And {len(rows) - _MOST_SETTINGS} more. `runlake diff` compares two runs in full.")


def _print_saves(saves: list[Save], caveat: str | None) -> None:
    print("\nCheckpoints" if saves else "\nNo checkpoints.")
    latest = [save for save in saves if not save.is_replaced][-_MOST_SAVES:]
    shown = [save for save in saves if save.is_best or save in latest]
    rows = [
        [
            count_text(save.step),
            score_text(save.score, save.score_kind),
            size_text(save.size) if save.files else "not here",
            (save.path or "-").rpartition("/")[2] + (" (best)" if save.is_best and save.score is not None else ""),
        ]
        for save in shown
    ]
    if rows:
        step = unit_text(shown[0].step_unit)
        print_texts([step, "score", "size", "model"], rows, numeric=[step, "score", "size"])
    if len(shown) < len(saves):
        print_sentence(f"And {len(saves) - len(shown):,} more, which `runlake checkpoints` lists.")
    if caveat:
        print_hanging("Note: ", caveat)
