"""Lets a workflow's few failed runs be listed without reading its many others."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index("runs_by_workflow_and_status", "runs", ["workflow_id", "status", "id"])
