"""Schemathesis makes requests from the server's own document. No reply may be a 500, or differ from the document.

TEST_EXAMPLES sets how many it makes for each route, and TEST_SEED which.
"""

import os
import sqlite3
from contextlib import closing

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.access.people import HOST_PAGE, add_person
from tests.access.things import make_things, snake_case

EXAMPLES, SEED = int(os.environ.get("TEST_EXAMPLES", "4")), int(os.environ.get("TEST_SEED", "1"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
ORDER = ["get", "post", "put", "patch", "delete"]


def with_real_ids(values, things):
    """A made-up id gets no further than a 404."""
    if not isinstance(values, dict):
        return values
    return {name: things.get(snake_case(str(name)), value) for name, value in values.items()}


def kept_at_home(value, addresses):
    """The server connects to what a data source names, so it is given no address but the test's own."""
    if isinstance(value, list):
        return [kept_at_home(each, addresses) for each in value]
    if isinstance(value, dict):
        return {name: addresses.get(name) or kept_at_home(each, addresses) for name, each in value.items()}
    return value


def test_generated_requests_get_only_documented_replies(new_site, remote, model, tmp_path):
    site = new_site(embed__allowed_origins=[HOST_PAGE], http__allowed_domains=["127.0.0.1"])
    api = site.serve()
    owner = add_person(site, api, admin=True)
    things = make_things(owner, remote, model)
    other = add_person(site, api)
    things |= {"user_id": other.user_id, "token_id": other.read("/api/auth/tokens")["items"][0]["id"]}
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE t (n)")
    addresses = {"connection": {"path": str(tmp_path / "shop.db")}, "baseUrl": remote.url, "tokenUrl": remote.url}
    # A stream of a run that waits would never end.
    ended = owner.act(f"runs/{owner.act(things['workflow_id'] + '/runs')['id']}/cancel")["id"]

    document = schemathesis.openapi.from_dict(api.read("/openapi.json"))
    document.config.generation.update(with_security_parameters=False)
    operations = sorted(
        (each.ok() for each in document.get_all_operations()), key=lambda each: ORDER.index(each.method)
    )
    faults, statuses = {}, set()

    def try_out(operation, mode, session):
        real = things | {"run_id": ended} if operation.path.endswith("/stream") else things

        @seed(SEED)
        @settings(
            max_examples=EXAMPLES,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.integers(0, 3))
        def send(case, luck):
            if luck < 3:
                case.path_parameters, case.body = (
                    with_real_ids(each, real) for each in (case.path_parameters, case.body)
                )
            case.body = kept_at_home(case.body, addresses)
            reply = case.call(api.url, session, {"Authorization": f"Bearer {owner.token}"}, allow_redirects=False)
            statuses.add(reply.status_code)
            case.validate_response(reply, checks=CHECKS)

        send()

    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            for mode in schemathesis.GenerationMode:
                try:
                    try_out(operation, mode, session)
                except Unsatisfiable:
                    continue  # A route that takes nothing cannot be given anything wrong.
                except (Exception, BaseExceptionGroup) as fault:  # noqa: BLE001 - all the routes' faults are told together
                    faults[operation.label] = repr(fault)[:3000]
    assert not faults, "\n\n".join(f"{label}: {fault}" for label, fault in faults.items())
    assert {200, 201, 204, 400, 404} <= statuses
    assert '"level": "error"' not in site.log()
