"""What Prometheus scrapes."""

from deertrail.errors import Code, WorkflowError
from deertrail.monitoring.metrics import exposition
from deertrail.services.access import Actor
from deertrail.services.deps import Deps
from deertrail.store.census import open_runs_and_workers
from deertrail.store.permissions import METRICS_GROUP, may_read_metrics


async def scrape(deps: Deps, actor: Actor) -> bytes:
    actor.require_unconfined()
    if not may_read_metrics(actor.user):
        raise WorkflowError(Code.FORBIDDEN, f'Metrics are for admins and for the group "{METRICS_GROUP}".')
    return exposition(*await deps.store.read(open_runs_and_workers))
