"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0001"
down_revision = None

KEY = sa.String(190).with_variant(sa.String(190, collation="C"), "postgresql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


def _create(name: str, keys: dict[str, Any], required: dict[str, Any], optional: dict[str, Any]) -> None:
    op.create_table(
        name,
        *(sa.Column(column, type, primary_key=True, autoincrement=False) for column, type in keys.items()),
        *(sa.Column(column, type, nullable=False) for column, type in required.items()),
        *(sa.Column(column, type) for column, type in optional.items()),
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
    )


def upgrade() -> None:
    _create(
        "users",
        {"id": KEY},
        {
            "admin": sa.Boolean,
            "manages_data_sources": sa.Boolean,
            "disabled": sa.Boolean,
            "groups": TEXT,
            "created_at": sa.BigInteger,
        },
        {},
    )
    _create(
        "tokens",
        {"hash": KEY},
        {"id": KEY, "user_id": KEY, "kind": KEY, "created_at": sa.BigInteger},
        {"name": TEXT, "scope": TEXT, "expires_at": sa.BigInteger},
    )
    op.create_index("tokens_by_user", "tokens", ["user_id", "id"])
    _create(
        "workflows",
        {"id": KEY},
        {
            "name": TEXT,
            "description": TEXT,
            "owner_id": KEY,
            "status": KEY,
            "draft_revision": sa.Integer,
            "latest_version_number": sa.Integer,
            "created_at": sa.BigInteger,
            "updated_at": sa.BigInteger,
        },
        {"latest_version_id": KEY},
    )
    op.create_index("workflows_by_owner", "workflows", ["owner_id", "id"])
    _create("drafts", {"workflow_id": KEY}, {"graph": TEXT}, {"canvas": TEXT})
    _create("grants", {"workflow_id": KEY, "subject": KEY}, {"permissions": TEXT}, {})
    op.create_index("grants_by_subject", "grants", ["subject"])
    _create(
        "versions",
        {"id": KEY},
        {
            "workflow_id": KEY,
            "graph_hash": KEY,
            "published_by": KEY,
            "published_at": sa.BigInteger,
            "runtimes": TEXT,
            "graph": TEXT,
        },
        {"version_number": sa.Integer, "change_note": TEXT},
    )
    op.create_index("versions_by_workflow", "versions", ["workflow_id", "version_number"], unique=True)
    _create(
        "data_sources",
        {"id": KEY},
        {
            "name": TEXT,
            "description": TEXT,
            "kind": KEY,
            "scope": KEY,
            "enabled": sa.Boolean,
            "config": TEXT,
            "secrets": TEXT,
            "revision": sa.Integer,
            "credential_version": sa.Integer,
            "created_by": KEY,
            "created_at": sa.BigInteger,
            "updated_at": sa.BigInteger,
        },
        {},
    )
    _create("workers", {"id": KEY}, {"lease_until": sa.BigInteger}, {})
    _create(
        "runs",
        {"id": KEY},
        {
            "workflow_id": KEY,
            "version_id": KEY,
            "owner_id": KEY,
            "status": KEY,
            "inputs": TEXT,
            "family_id": KEY,
            "effect_root": KEY,
            "created_at": sa.BigInteger,
            "epoch": sa.Integer,
            "batch": sa.Integer,
            "last_seq": sa.Integer,
            "answers": sa.Integer,
            "recoveries": sa.Integer,
            "active_ms": sa.BigInteger,
            "input_tokens": sa.BigInteger,
            "output_tokens": sa.BigInteger,
            "events_expired": sa.Boolean,
        },
        {
            "version_number": sa.Integer,
            "dedupe_key": KEY,
            "request_hash": KEY,
            "retry_of": KEY,
            "fork_of": KEY,
            "facts": TEXT,
            "worker_id": KEY,
            "cost_usd": sa.Double,
            "output": TEXT,
            "error": TEXT,
            "error_audience": TEXT,
            "started_at": sa.BigInteger,
            "finished_at": sa.BigInteger,
        },
    )
    op.create_index("runs_by_dedupe_key", "runs", ["dedupe_key"], unique=True)
    op.create_index("runs_by_family", "runs", ["family_id"])
    op.create_index("runs_by_status", "runs", ["status", "owner_id", "id"])
    op.create_index("runs_by_workflow", "runs", ["workflow_id", "id"])
    _create(
        "executions",
        {"run_id": KEY, "number": sa.Integer},
        {
            "path": TEXT,
            "node_id": KEY,
            "node_type": KEY,
            "attempt": sa.Integer,
            "started_at": sa.BigInteger,
            "audience": TEXT,
            "status": KEY,
            "unsure": sa.Boolean,
            "fatal": sa.Boolean,
        },
        {
            "parent": sa.Integer,
            "input": TEXT,
            "ports": TEXT,
            "data": TEXT,
            "extras": TEXT,
            "error": TEXT,
            "usage": TEXT,
            "finished_at": sa.BigInteger,
        },
    )
    _create("events", {"run_id": KEY, "last_seq": sa.Integer}, {"body": TEXT}, {})
    _create("large_values", {"family_id": KEY, "hash": KEY, "part": sa.Integer}, {"body": TEXT}, {})
    _create(
        "questions",
        {"run_id": KEY, "number": sa.Integer},
        {"id": KEY, "token": KEY, "body": TEXT, "assignees": TEXT, "open": sa.Boolean, "created_at": sa.BigInteger},
        {"answer": TEXT, "expires_at": sa.BigInteger},
    )
    op.create_index("questions_by_expiry", "questions", ["expires_at"])
    op.create_index("questions_open", "questions", ["open", "id"])
    _create(
        "artifacts",
        {"id": KEY},
        {"owner_id": KEY, "name": TEXT, "mime_type": TEXT, "size": sa.BigInteger, "created_at": sa.BigInteger},
        {},
    )
    _create("run_artifacts", {"run_id": KEY, "artifact_id": KEY}, {}, {"number": sa.Integer})
    op.create_index("run_artifacts_by_artifact", "run_artifacts", ["artifact_id"])
    _create(
        "triggers",
        {"id": KEY},
        {
            "workflow_id": KEY,
            "kind": KEY,
            "name": TEXT,
            "user_id": KEY,
            "enabled": sa.Boolean,
            "inputs": TEXT,
            "created_by": KEY,
            "created_at": sa.BigInteger,
        },
        {
            "cron": KEY,
            "timezone": KEY,
            "missed": KEY,
            "next_at": sa.BigInteger,
            "secret_hash": KEY,
            "last_at": sa.BigInteger,
            "last_run_id": KEY,
            "last_error": TEXT,
        },
    )
    op.create_index("triggers_by_workflow", "triggers", ["workflow_id", "id"])
    op.create_index("triggers_due", "triggers", ["next_at"])
    _create("installation", {"slot": sa.Integer}, {"id": KEY}, {})
    _create(
        "audit",
        {"id": KEY},
        {"at": sa.BigInteger, "actor_id": KEY, "action": KEY, "summary": TEXT},
        {"workflow_id": KEY, "run_id": KEY},
    )
    op.create_index("audit_by_workflow", "audit", ["workflow_id", "id"])
    _create(
        "planning_turns",
        {"session_id": KEY, "number": sa.Integer},
        {
            "workflow_id": KEY,
            "user_id": KEY,
            "message": TEXT,
            "choice": TEXT,
            "candidates": TEXT,
            "usage": TEXT,
            "created_at": sa.BigInteger,
        },
        {},
    )
    op.create_index("planning_turns_by_user", "planning_turns", ["workflow_id", "user_id", "session_id"])
