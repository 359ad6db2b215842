"""What a scripted planner says, and how a test hears the stream."""

import json

ROLES = {
    "pipeline": ["analyst", "writer"],
    "parallel_research": ["analyst", "assistant", "writer"],
    "review_loop": ["analyst", "writer", "reviewer"],
}


def plan(strategy="pipeline", agents=None, **more):
    agents = ROLES[strategy] if agents is None else agents
    roles = [{"agentId": id, "name": id.title(), "task": f"task {at}"} for at, id in enumerate(agents, 1)]
    return {"strategy": strategy, "title": f"A {strategy}", "rationale": "It fits.", "roles": roles} | more


def choice(*plans, **more):
    plans = plans or [plan(strategy) for strategy in ROLES]
    return json.dumps({"goal": "Write a report.", "input": "Topic", "plans": plans} | more)


def lines(api, workflow, message="Write a report on a topic", **body):
    with api.stream("POST", f"{workflow}/planning-sessions/stream", json={"message": message} | body) as response:
        assert response.status_code == 200, response.read()
        yield from response.iter_lines()


def milestones(stream):
    return (json.loads(line[6:]) for line in stream if line.startswith("data: "))


def ending(api, workflow, *message, **body):
    *before, last = milestones(lines(api, workflow, *message, **body))
    assert not {"completed", "failed"} & {each["stage"] for each in before}
    return last


def planned(api, workflow, *message, **body):
    last = ending(api, workflow, *message, **body)
    assert last["type"] == "planning.completed", last
    return last


def apply(api, workflow, done, at=0, revision=1):
    body = {"candidateId": done["candidates"][at]["id"], "expectedRevision": revision}
    return api.post(f"{workflow}/planning-sessions/{done['sessionId']}/apply", json=body)
