"""One tick of a schedule, in a process of its own: whatever it leaks or dies of, the next starts clean."""

import traceback
from typing import TYPE_CHECKING
from uuid import UUID

from runlake.core.errors import RunlakeError
from runlake.flows.schedule.process import answer, take_order

if TYPE_CHECKING:
    from runlake.flows.ingest import IngestResult


def _tick() -> None:
    order = take_order()  # first, so that a stop is heard during the slow imports

    from prefect import get_client
    from prefect.flow_engine import run_flow

    from runlake.flows.prefect_flow import Caller, caller, ingest_flow, server_fault

    call = Caller(sources=order["parameters"].pop("sources"))
    caller.set(call)
    fault = None
    try:
        with get_client(sync_client=True) as client:
            flow_run = client.read_flow_run(UUID(order["flow_run"]))
        # Paths come from the command line alone: whoever can reach the server must not choose where this user writes.
        parameters = order["parameters"] | {"repair": flow_run.parameters.get("repair") is True}
        run_flow(ingest_flow, flow_run, parameters)
    except RunlakeError as error:
        fault = str(error)
    except Exception as error:
        traceback.print_exc()
        fault = server_fault(error) or f"{type(error).__name__}: {error}"
    outcome = _outcome(call.result, call.refreshed) if call.result else None
    answer(" ".join(filter(None, (outcome, fault and f"Failed: {fault}"))))


def _outcome(result: "IngestResult", refreshed: list[str]) -> str:
    counts = {
        "read": result.runs_read,
        "unchanged": result.runs_unchanged,
        "with unreadable files": result.runs_failed,
        "gone from disk": result.runs_missing,
    }
    runs = ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "none found"
    sentences = [f"Published {result.ingest_id}." if result.ingest_id else "Nothing had changed.", f"Runs: {runs}."]
    if refreshed:
        sentences.append(f"Refreshed the {' and the '.join(refreshed)}.")
    return " ".join([*sentences, *result.notes[:3]])


if __name__ == "__main__":
    _tick()
