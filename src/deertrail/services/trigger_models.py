"""What is said to and about triggers."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from deertrail.graph.models import TimeZone
from deertrail.graph.strict import Strict
from deertrail.services.cron import checked_cron
from deertrail.services.replies import ErrorReply, Reply, Time
from deertrail.store.triggers import Missed, TriggerKind

SCHEDULE_FIELDS = ("cron", "timezone", "missed")


class TriggerChanges(Strict):
    """What is left out stays as it is."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] | None = None
    enabled: bool | None = None
    inputs: dict[str, Any] | None = None
    """A schedule's inputs. For a webhook, inputs that a delivery's body cannot change."""
    cron: Annotated[str, Field(max_length=190), AfterValidator(checked_cron)] | None = None
    """Five fields, as in `30 9 * * MON-FRI`."""
    timezone: TimeZone | None = None
    """The zone that `cron` is read in. At first, the workflow's `settings.timezone`."""
    missed: Missed | None = None
    """After ticks were missed, `latest` (the default) fires the last of them, and `skip` none."""

    def given(self) -> dict[str, Any]:
        return {name: value for name in TriggerChanges.model_fields if (value := getattr(self, name)) is not None}


class NewTrigger(TriggerChanges):
    """It runs the workflow's latest version."""

    kind: TriggerKind
    user_id: Annotated[str, Field(max_length=100)] | None = None
    """Whom it runs as, for good. By default, the caller. Only admins may name another."""

    @model_validator(mode="after")
    def _schedule_has_cron(self) -> Self:
        if self.kind == "schedule" and self.cron is None:
            raise ValueError('A schedule needs cron, as in "30 9 * * MON-FRI"')
        return self


class TriggerReply(Reply):
    id: str
    workflow_id: str
    kind: TriggerKind
    name: str
    user_id: str
    enabled: bool
    inputs: dict[str, Any]
    created_by: str
    created_at: Time
    cron: str | None
    timezone: str | None
    missed: Missed | None
    next_at: Time | None
    last_at: Time | None
    """When it last fired, or tried to."""
    last_run_id: str | None
    last_error: ErrorReply | None
    """Why its last firing started no run."""
    path: str | None = None
    """Where a webhook's deliveries are posted."""
    problem: str | None = None
    """Why it could not start a run now."""


class TriggerWithSecret(TriggerReply):
    secret: str | None = None
    """A webhook's secret, which is shown this once."""


class Delivered(Reply):
    run_id: str
    duplicate: bool
    """The delivery id was known, and this is the run that it started then."""
