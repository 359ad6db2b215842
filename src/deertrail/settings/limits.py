from pydantic import PositiveFloat, PositiveInt

from deertrail.errors import WorkflowError, over_limit
from deertrail.jsontext import MAX_DEPTH
from deertrail.settings.section import Section

MB = 1024 * 1024


class Limits(Section):
    """What the system allows, whatever a graph's own settings ask for."""

    max_nodes: PositiveInt = 2_000
    max_steps: PositiveInt = 100_000
    max_loop_iterations: PositiveInt = 10_000
    max_parallelism: PositiveInt = 128
    max_run_seconds: PositiveFloat = 24 * 3600
    max_attempts: PositiveInt = 10
    max_subworkflow_depth: PositiveInt = 3
    max_tokens: PositiveInt | None = None
    max_cost_usd: PositiveFloat | None = None
    max_request_bytes: PositiveInt = 8 * MB
    max_upload_bytes: PositiveInt = 256 * MB
    max_result_bytes: PositiveInt = 32 * MB
    max_event_bytes: PositiveInt = 64 * 1024
    max_json_depth: PositiveInt = MAX_DEPTH
    max_artifacts: PositiveInt = 200
    max_artifact_bytes: PositiveInt = 1024 * MB
    max_running_runs: PositiveInt = 64
    max_queued_runs: PositiveInt = 10_000
    max_recoveries: PositiveInt = 5

    def exceeded(self, name: str, what: str) -> WorkflowError:
        """The error for the limit `name`; `what` reads like "The result has more bytes"."""
        return over_limit(what, getattr(self, name), self.variable(name))

    @staticmethod
    def variable(name: str) -> str:
        return f"DEERTRAIL_LIMITS__{name.upper()}"
