"""A schedule's deployment on a Prefect server. The server says when a tick is due; the schedule runs it.

Prefect's own runner is not used: it starts every late run, and a concurrency slot outlives a process that is killed.
"""

import hashlib
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import UUID

import tzlocal
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import SetStateStatus
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Failed, Pending

from runlake.core.escaping import escape_markdown

FLOW = "runlake-ingest"
SHOWN_SOURCES = 20

_UNDER_WAY = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
_REPAIR = {"type": "boolean", "default": False, "title": "repair", "description": "As `runlake ingest --repair`."}


def abridged(sources: Sequence[str]) -> list[str]:
    """Return the sources as Prefect's UI shows them."""
    more = len(sources) - SHOWN_SOURCES
    return [*sources[:SHOWN_SOURCES], f"and {more} more"] if more > 0 else list(sources)


class Deployment:
    def __init__(
        self, client: SyncPrefectClient, warehouse: Path, when: timedelta | str, parameters: dict[str, Any]
    ) -> None:
        self._client = client
        self._when = when
        self.parameters = parameters
        self.poll_seconds = 5.0 if isinstance(when, str) else min(5.0, when.total_seconds() / 4)
        self._ticked = False
        self.failures: dict[UUID, str] = {}
        """Why the schedule ended these runs, until the server has been told."""
        # The same for each start, so that history and automations last; different for each warehouse on one server.
        place = hashlib.sha256(ascii((socket.gethostname(), str(warehouse))).encode()).hexdigest()[:8]
        self.name = re.sub(r"[^\w.-]+", "-", warehouse.name) + f"-{place}"
        self.id = self._register()

    def _register(self) -> UUID:
        if isinstance(self._when, str):
            schedule: Any = CronSchedule(cron=self._when, timezone=tzlocal.get_localzone_name())
        else:
            schedule = IntervalSchedule(interval=self._when, anchor_date=datetime.now(UTC), timezone="UTC")
        shown = self.parameters | {"sources": abridged(self.parameters["sources"] or ())}
        given = [f"- {name}: {escape_markdown(str(value))}" for name, value in shown.items() if value]
        return self._client.create_deployment(
            self._client.create_flow_from_name(FLOW),
            self.name,
            version=version("runlake"),
            schedules=[DeploymentScheduleCreate(schedule=schedule, active=True)],
            description="\n".join(["Run by `runlake schedule`.\n", *given]),
            parameter_openapi_schema={"type": "object", "title": "Parameters", "properties": {"repair": _REPAIR}},
            paused=False,
        )

    def take_due(self) -> UUID | None:
        """Claim the run that is due, if any. One run stands for all the ticks that were missed."""
        try:
            self._client.read_deployment(self.id)
        except ObjectNotFound:
            self.id = self._register()
        self.end_unfinished()
        while len(due := self._due()) > 1 and any(run.auto_scheduled for run in due):
            by_hand = [run for run in due if not run.auto_scheduled]
            for run in due if by_hand else due[:-1]:
                if run.auto_scheduled:
                    with suppress(ObjectNotFound):
                        self._client.delete_flow_run(run.id)
        if not due and self._ticked:
            return None
        run_id = due[0].id if due else self._client.create_flow_run_from_deployment(self.id).id
        self._ticked = True
        accepted = self._client.set_flow_run_state(run_id, Pending()).status == SetStateStatus.ACCEPT
        return run_id if accepted else None

    def _due(self) -> list[Any]:
        """Asking this is also what shows the deployment as ready."""
        return self._client.get_scheduled_flow_runs_for_deployments([self.id], datetime.now(UTC))

    def is_cancelled(self, run_id: UUID) -> bool:
        self._due()
        try:
            return self._client.read_flow_run(run_id).state_type in (StateType.CANCELLING, StateType.CANCELLED)
        except ObjectNotFound:
            return True

    def end_unfinished(self, on_purpose: bool = False) -> None:
        """Give a final state to the runs whose process is gone. Call it only while no tick runs."""
        for run in self._client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [self.id]}}),
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": _UNDER_WAY}}}),
        ):
            if run.id in self.failures:
                self._client.set_flow_run_state(run.id, Failed(message=self.failures[run.id]), force=True)
            elif on_purpose or run.state_type == StateType.CANCELLING:
                self._client.set_flow_run_state(run.id, Cancelled(message="The tick was stopped."), force=True)
            else:
                self._client.set_flow_run_state(run.id, Crashed(message="Its process ended half-way."), force=True)
        self.failures.clear()

    def pause(self) -> None:
        """Stop the server from making runs that nobody would take."""
        self._client.pause_deployment(self.id)
        self.end_unfinished(on_purpose=True)
