import sqlite3
from contextlib import closing

from tests.kit.databases import run_sql
from tests.kit.graphs import fields, flow

YEARLY = "0 0 1 1 *"


def published(api, **top):
    output = {"word": "{{ inputs.word }}", "user": "{{ run.userId }}", "tick": "{{ run.scheduledAt }}"}
    return api.publish(flow(output=output, inputSchema=fields(word="string"), **top))["workflowId"]


def schedule(api, workflow, cron=YEARLY, **more):
    return api.act(f"{workflow}/triggers", **{"kind": "schedule", "cron": cron, "inputs": {"word": "tick"}} | more)


def webhook(api, workflow, **more):
    return api.act(f"{workflow}/triggers", kind="webhook", **more)


def url(trigger):
    return f"{trigger['workflowId']}/triggers/{trigger['id']}"


def runs(api, workflow):
    return api.read(f"{workflow}/runs", limit=1000)["items"]


def actions(api, workflow):
    return [each["action"] for each in api.read("audit", workflowId=workflow, action="trigger")["items"]][::-1]


def turn_back(site, workflow, moment):
    """As if no worker had looked at the workflow's schedules since just before that tick."""
    change_stored(site, workflow, f"next_at = {int(moment.timestamp()) * 1000}")


def change_stored(site, workflow, changes):
    statement = f"UPDATE triggers SET {changes} WHERE workflow_id = '{workflow}'"
    if site.store != "sqlite":
        run_sql(site.database_url, statement)
        return
    with closing(sqlite3.connect(site.home / "deertrail.db", timeout=30)) as database, database:
        database.execute(statement)
