"""An ingest's last step: leaving the next one what it needs to skip all that stays the same."""

from dataclasses import replace

from runlake.core.config import Settings
from runlake.flows.crawl.memory import identity
from runlake.flows.crawl.plan import Plan
from runlake.flows.crawl.stored import StoredClaims
from runlake.flows.history.state import State
from runlake.flows.publish.result import summarise
from runlake.flows.read.tally import Tally
from runlake.warehouse.snapshot.store import Snapshot


def remember(settings: Settings, plan: Plan, snapshot: Snapshot) -> None:
    """`snapshot` holds all that the plan asked for. Needs the writer's lock."""
    if plan.memory is None:
        return
    memory = replace(plan.memory, snapshot=identity(snapshot), reached=plan.reached(settings.sources))
    stored = StoredClaims(State(snapshot), memory.roots)
    # A read that met a passing fault is due again at once.
    must_try_again = stored.has_unreadable() or bool(plan.jobs and stored.due(plan.now))
    if (after := plan.if_unchanged) and not must_try_again:
        after.leave_all_alone(stored, memory.frameworks, plan.excluded)
        result = summarise(None, snapshot.path, after, Tally())
        memory.answer = {name: value for name, value in vars(result).items() if name not in ("ingest_id", "snapshot")}
        memory.expires_at = stored.next_due(plan.now)
    memory.save(snapshot.root)
