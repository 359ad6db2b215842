"""A crowded installation. Its rows are copies of real ones, since making so many through the API would take minutes."""

from dataclasses import dataclass

from sqlalchemy import select

from benchmarks import shapes
from deertrail.settings import Settings
from deertrail.store import tables
from deertrail.store.columns import new_id
from deertrail.store.handle import open_store
from tests.kit.graphs import fields, flow, node

AUDIT_ROWS_EACH = 30


@dataclass
class Crowd:
    busy: str
    """The workflow that has the versions, grants and triggers."""
    webhook: dict


async def gather(server, size):
    """`size` each of workflows, versions, grants, triggers, data sources and open questions."""
    api = server.api
    typical = api.publish(shapes.diamonds(50) | {"inputSchema": fields(n="integer")})
    busy = api.publish(flow(output={"n": 1}))
    id = busy["workflowId"]
    webhook = api.act(f"{id}/triggers", kind="webhook", name="orders")
    api.add_source(kind="http", baseUrl=server.outside_url, allowedMethods=["GET"])
    asks = [node(f"ask{index}", "human_input") for index in range(100)]
    asking = api.publish(flow(asks, *(f"start {each['id']} end" for each in asks)))
    for _ in range(size // len(asks)):
        api.run(asking)

    def multiply(connection):
        def copy(table, changes, **key):
            row = connection.execute(select(table).filter_by(**key)).first()._asdict()
            connection.execute(table.insert(), [row | each for each in changes])

        def new_ids(prefix, count=size):
            return [{"id": new_id(prefix)} for _ in range(count)]

        pairs, original = [(new_id("wf"), new_id("wv")) for _ in range(size)], typical["workflowId"]
        copy(tables.workflows, [{"id": wf, "name": wf, "latest_version_id": wv} for wf, wv in pairs], id=original)
        copy(tables.drafts, [{"workflow_id": wf} for wf, _ in pairs], workflow_id=original)
        copy(tables.versions, [{"id": wv, "workflow_id": wf} for wf, wv in pairs], id=typical["id"])
        copy(tables.versions, [{"id": new_id("wv"), "version_number": 2 + at} for at in range(size)], id=busy["id"])
        copy(tables.triggers, new_ids("trg"), id=webhook["id"])
        copy(tables.data_sources, new_ids("ds"))
        copy(tables.audit, new_ids("aud", size * AUDIT_ROWS_EACH), action="workflow.publish")
        grants = [{"workflow_id": id, "subject": f"group:team{at}", "permissions": ["run"]} for at in range(size)]
        connection.execute(tables.grants.insert(), grants)
        if server.site.store == "postgres":  # Autovacuum does this within a minute of such growth.
            connection.exec_driver_sql("ANALYZE")

    async with open_store(Settings(home=server.site.home, database_url=server.site.database_url)) as store:
        await store.write(multiply)
    return Crowd(id, webhook)
