from uuid import uuid4

from tests.kit.client import body_of
from tests.kit.graphs import flow, node

HOST_PAGE = "https://portal.example"


def add_person(site, api, /, **rights):
    id = f"user-{uuid4().hex[:8]}"
    api.act("/api/auth/users", id=id, **rights)
    return site.client(api.url, api.act("/api/auth/tokens", userId=id)["token"], id)


def grant(owner, workflow_id, who, *permissions):
    """`who` is a client or a subject."""
    subject = getattr(who, "user_id", who)
    return body_of(owner.put(f"{workflow_id}/grants/{subject}", json={"permissions": permissions}))


def asking(**config):
    return flow([node("ask", "human_input", **config)])


def document(id="report", content="hello", name="report.md"):
    return node(id, "document", name=name, format="markdown", content=content)
