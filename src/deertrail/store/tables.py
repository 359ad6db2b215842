"""The schema. A change here needs a migration in `migrations/versions`; a test compares the two."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table

from deertrail.store.columns import JsonText, Key, LongText, Millis

metadata = MetaData()


def table(name: str, *parts: Column[Any] | Index) -> Table:
    return Table(name, metadata, *parts, mysql_charset="utf8mb4", mysql_collate="utf8mb4_bin")


def key(name: str, type: Any = Key) -> Column[Any]:
    return Column(name, type, primary_key=True, autoincrement=False)


def required(name: str, type: Any = Key) -> Column[Any]:
    return Column(name, type, nullable=False)


def optional(name: str, type: Any = Key) -> Column[Any]:
    return Column(name, type)


users = table(
    "users",
    key("id"),
    required("admin", Boolean),
    required("manages_data_sources", Boolean),
    required("disabled", Boolean),
    required("groups", JsonText),
    required("created_at", Millis),
)

# API tokens, browser sessions, sign-in links, embed tickets and embed tokens. Only their hashes are kept.
tokens = table(
    "tokens",
    key("hash"),
    required("id"),
    required("user_id"),
    required("kind"),
    optional("name", JsonText),
    optional("scope", JsonText),
    required("created_at", Millis),
    optional("expires_at", Millis),
    Index("tokens_by_user", "user_id", "id"),
)

workflows = table(
    "workflows",
    key("id"),
    required("name", JsonText),
    required("description", JsonText),
    required("owner_id"),
    required("status"),
    required("draft_revision", Integer),
    optional("latest_version_id"),
    required("latest_version_number", Integer),
    required("created_at", Millis),
    required("updated_at", Millis),
    Index("workflows_by_owner", "owner_id", "id"),
)

# Apart from `workflows`, which every request reads.
drafts = table(
    "drafts",
    key("workflow_id"),
    required("graph", JsonText),
    optional("canvas", JsonText),  # what another editor saved, from which the graph was derived
)

grants = table(
    "grants",
    key("workflow_id"),
    key("subject"),  # a user's id, or group:<name>
    required("permissions", JsonText),
    Index("grants_by_subject", "subject"),
)

versions = table(
    "versions",
    key("id"),
    required("workflow_id"),
    optional("version_number", Integer),  # none for the snapshot of a draft
    required("graph_hash"),
    required("published_by"),
    required("published_at", Millis),
    optional("change_note", JsonText),
    required("runtimes", JsonText),
    required("graph", JsonText),
    Index("versions_by_workflow", "workflow_id", "version_number", unique=True),
)

data_sources = table(
    "data_sources",
    key("id"),
    required("name", JsonText),
    required("description", JsonText),
    required("kind"),
    required("scope"),
    required("enabled", Boolean),
    required("config", JsonText),
    required("secrets", LongText),  # sealed by `Cipher`
    required("revision", Integer),
    required("credential_version", Integer),
    required("created_by"),
    required("created_at", Millis),
    required("updated_at", Millis),
)

# A lease is a worker's, not a run's: one renewal holds all its runs, and never waits for a run's row.
workers = table("workers", key("id"), required("lease_until", Millis))

runs = table(
    "runs",
    key("id"),
    required("workflow_id"),
    required("version_id"),
    optional("version_number", Integer),
    required("owner_id"),
    required("status"),
    required("inputs", LongText),  # packed, like `output`: see `values.py`
    required("family_id"),  # shared with its retries and forks, which share its large values
    required("effect_root"),
    required("created_at", Millis),
    optional("dedupe_key"),
    optional("request_hash"),
    optional("retry_of"),
    optional("fork_of"),
    optional("facts", JsonText),  # what the expression root `run` has besides the columns
    optional("worker_id"),
    required("epoch", Integer),  # goes up with each claim, and fences every write
    required("batch", Integer),  # the last journal batch, so that one whose acknowledgement was lost is known
    required("last_seq", Integer),
    required("answers", Integer),
    required("recoveries", Integer),  # since it last made progress
    required("active_ms", BigInteger),
    required("input_tokens", BigInteger),
    required("output_tokens", BigInteger),
    optional("cost_usd", Double),
    optional("output", LongText),
    optional("error", JsonText),
    optional("error_audience", LongText),
    optional("started_at", Millis),
    optional("finished_at", Millis),
    required("events_expired", Boolean),
    Index("runs_by_workflow", "workflow_id", "id"),
    Index("runs_by_workflow_and_status", "workflow_id", "status", "id"),
    Index("runs_by_status", "status", "owner_id", "id"),
    Index("runs_by_dedupe_key", "dedupe_key", unique=True),
    Index("runs_by_family", "family_id"),
)

executions = table(
    "executions",
    key("run_id"),
    key("number", Integer),
    required("path", LongText),
    required("node_id"),
    required("node_type"),
    required("attempt", Integer),
    optional("parent", Integer),
    required("started_at", Millis),
    optional("input", LongText),  # packed, like `data` and `extras`
    required("audience", LongText),
    required("status"),
    required("unsure", Boolean),
    required("fatal", Boolean),
    optional("ports", JsonText),  # set once the path is settled
    optional("data", LongText),
    optional("extras", LongText),
    optional("error", JsonText),
    optional("usage", JsonText),
    optional("finished_at", Millis),
)

# A row holds the events that one commit added to one run: a JSON list that ends at `last_seq`.
events = table("events", key("run_id"), key("last_seq", Integer), required("body", LongText))

large_values = table("large_values", key("family_id"), key("hash"), key("part", Integer), required("body", LongText))

questions = table(
    "questions",
    key("run_id"),
    key("number", Integer),  # its execution's
    required("id"),
    required("token"),
    required("body", JsonText),
    required("assignees", LongText),  # each between spaces
    required("open", Boolean),
    optional("answer", JsonText),
    required("created_at", Millis),
    optional("expires_at", Millis),
    Index("questions_open", "open", "id"),
    Index("questions_by_expiry", "expires_at"),
)

artifacts = table(
    "artifacts",
    key("id"),
    required("owner_id"),
    required("name", JsonText),
    required("mime_type", JsonText),
    required("size", BigInteger),
    required("created_at", Millis),
)

run_artifacts = table(
    "run_artifacts",
    key("run_id"),
    key("artifact_id"),
    optional("number", Integer),  # the execution that made it; none for a file that was given to the run
    Index("run_artifacts_by_artifact", "artifact_id"),
)

triggers = table(
    "triggers",
    key("id"),
    required("workflow_id"),
    required("kind"),
    required("name", JsonText),
    required("user_id"),
    required("enabled", Boolean),
    required("inputs", JsonText),
    required("created_by"),
    required("created_at", Millis),
    optional("cron"),
    optional("timezone"),
    optional("missed"),
    optional("next_at", Millis),  # the first tick not yet dealt with; none while paused
    optional("secret_hash"),
    optional("last_at", Millis),
    optional("last_run_id"),
    optional("last_error", JsonText),
    Index("triggers_by_workflow", "workflow_id", "id"),
    Index("triggers_due", "next_at"),
)

# One row, whose id keeps this database's task queues apart from others' on a shared Temporal.
installation = table("installation", key("slot", Integer), required("id"))

audit = table(
    "audit",
    key("id"),
    required("at", Millis),
    required("actor_id"),
    required("action"),
    optional("workflow_id"),
    optional("run_id"),
    required("summary", JsonText),
    Index("audit_by_workflow", "workflow_id", "id"),
)

planning_turns = table(
    "planning_turns",
    key("session_id"),
    key("number", Integer),
    required("workflow_id"),
    required("user_id"),
    required("message", JsonText),
    required("choice", JsonText),  # what the model picked, which a follow-up shows it again
    required("candidates", JsonText),
    required("usage", JsonText),
    required("created_at", Millis),
    Index("planning_turns_by_user", "workflow_id", "user_id", "session_id"),
)
