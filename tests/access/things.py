import re

from tests.access.people import HOST_PAGE, document, grant
from tests.kit.graphs import flow, node
from tests.planning.talk import choice, planned


def snake_case(name):
    return re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def make_things(owner, remote, model):
    """Real things of the owner's, by the name of the parameter or field that takes each."""
    graph = flow([document(content="canary"), node("ask", "human_input", prompt="canary")], name="canary")
    workflow = owner.create(graph, name="canary")
    version = owner.act(f"{workflow}/publish")
    run = owner.run(version, secret="canary")
    grant(owner, workflow, "group:canary", "view")
    model.answer(choice())
    session = planned(owner, workflow, "canary")
    model.reset()
    return {
        "session_id": session["sessionId"],
        "candidate_id": session["candidates"][0]["id"],
        "workflow_id": workflow,
        "version_id": version["id"],
        "before": version["id"],
        "after": "draft",
        "run_id": run["id"],
        "resume_token": run["pendingInputs"][0]["resumeToken"],
        "from_node_id": "ask",
        "artifact_id": owner.read(f"runs/{run['id']}/artifacts")["items"][0]["artifactId"],
        "source_id": owner.add_source(
            name="canary", kind="http", baseUrl=remote.url, allowedMethods=["GET"], allowPrivateNetwork=True
        ),
        "trigger_id": owner.act(f"{workflow}/triggers", kind="webhook", name="canary")["id"],
        "subject": "group:canary",
        "user_id": owner.user_id,
        "token_id": owner.read("/api/auth/tokens")["items"][0]["id"],
        "origin": HOST_PAGE,
    }
