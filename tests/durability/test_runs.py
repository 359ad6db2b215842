"""Starting, asking, cancelling, retrying and forking."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from tests.kit.client import body_of
from tests.kit.graphs import fields, flow, foreach, node, transform, when
from tests.kit.waiting import eventually

SAID = fields(text="string")


def ask(id="ask", **config):
    return node(id, "human_input", **config)


def together(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


def retry(api, run):
    assert api.rest(run)["status"] == "failed"
    return api.act(f"runs/{run['id']}/retry")


def test_values_are_stored_exactly(api):
    value = {"z": 2**80, "a": ["\0", "😀", 0.1, None, {}], "": True, "large": [{"n": n} for n in range(200_000)]}
    run = api.run(flow([transform("t", v="{{ inputs.v }}"), ask()], output={"v": "{{ nodes.t.data.v }}"}), v=value)
    api.answer(run, run["pendingInputs"][0])
    output = api.result(run)["v"]
    assert (output, list(output)) == (value, list(value))


def test_a_lone_surrogate_becomes_the_replacement_character(api):
    workflow = api.publish(flow(output={"v": "{{ inputs.v }}"}))["workflowId"]
    sent = api.post(
        f"{workflow}/runs?wait=30",
        content=rb'{"inputs": {"v": "a\ud800"}}',
        headers={"Content-Type": "application/json"},
    )
    assert body_of(sent, 201)["output"] == {"v": "a\ufffd"}


def test_twenty_simultaneous_starts_with_one_key_make_one_run(api):
    url = f"{api.publish(flow())['workflowId']}/runs"
    replies = together(20, lambda _: api.post(url, json={"inputs": {"a": 1, "b": 2}, "idempotencyKey": "k"}))
    assert sorted(reply.status_code for reply in replies) == [200] * 19 + [201]
    assert {reply.json()["id"] for reply in replies} == {each["id"] for each in api.read(url)["items"]}
    statuses = [
        api.post(url, json={"inputs": inputs, "idempotencyKey": key}).status_code
        for inputs, key in [({"b": 2, "a": 1}, "k"), ({"a": 3}, "k"), ({}, "K"), ({}, "k "), ({}, "")]
    ]
    assert statuses == [200, 409, 201, 201, 400]


def test_a_repeated_key_finds_its_run_whatever_has_become_of_the_workflow(api):
    workflow, sent = api.publish(flow())["workflowId"], {"inputs": {"a": 1}, "idempotencyKey": "k"}
    url = f"{workflow}/runs"
    first = api.act(url, **sent)
    body_of(api.put(f"{workflow}/draft", json={"expectedRevision": 1, "graph": flow(inputSchema=SAID)}))
    api.act(f"{workflow}/publish")
    assert body_of(api.post(url, json=sent), 200)["id"] == first["id"]
    assert api.post(url, json=sent | {"inputs": {"a": 2}}).status_code == 409
    assert api.post(url, json=sent | {"idempotencyKey": "new"}).status_code == 400
    body_of(api.delete(workflow))
    assert body_of(api.post(url, json=sent), 200)["id"] == first["id"]


def test_an_inbox_pages_through_the_questions_that_its_user_can_still_answer(site, api):
    ann, bob = site.new_user(api), site.new_user(api)
    own, for_ann = ann.publish(flow([ask()])), bob.publish(flow([ask(assignees=[ann.user_id])]))
    runs = [user.run(version) for _ in range(3) for user, version in ((ann, own), (bob, for_ann))]
    bobs = bob.run(flow([ask()]))
    ann.act(f"runs/{runs.pop(0)['id']}/cancel")
    answered = runs.pop(0)
    body_of(ann.answer(answered, api.rest(answered)["pendingInputs"][0]))
    first = ann.read("inbox", limit=3)
    listed = first["items"] + ann.read("inbox", cursor=first["nextCursor"])["items"]
    assert [each["runId"] for each in listed] == [run["id"] for run in reversed(runs)]
    assert [each["runId"] for each in bob.read("inbox")["items"]] == [bobs["id"]]


def test_actions_are_ports_and_a_bad_answer_leaves_the_question_open(api):
    question = ask(prompt="Pay {{ inputs.n }}?", actions=["approve", "reject"], formSchema=SAID)
    nodes = [question, transform("pay"), transform("drop")]
    run = api.run(
        flow(nodes, "start ask.approve pay end", "ask.reject drop end", output={"v": "{{ nodes.ask.data }}"}), n=5
    )
    [pending] = run["pendingInputs"]
    assert (run["status"], pending["prompt"], pending["formSchema"]) == ("awaiting_input", "Pay 5?", SAID)
    assert pending["resumeToken"] in [each["resumeToken"] for each in api.read("inbox")["items"]]
    bad = [
        api.answer(run, pending, "aprove", text="x"),
        api.answer(run, pending, text="x"),
        api.answer(run, pending, "reject"),
    ]
    assert [reply.status_code for reply in bad] == [400] * 3
    assert body_of(api.answer(run, pending, "reject", text="no"))["status"] != "awaiting_input"
    assert api.answer(run, pending, "approve", text="yes").status_code == 200
    assert api.result(run) == {"v": {"action": "reject", "values": {"text": "no"}}}
    assert api.paths(run, "node.skipped") == ["pay"]


def test_an_answer_is_acted_on_while_another_branch_still_runs(api, remote):
    call, gate = api.http_nodes(remote), remote.gate("/slow")
    run = api.start(flow([ask(), call("after"), call("slow")], "start ask after end", "start slow end"))
    asked = next(event for event in api.follow(run) if event["type"] == "run.awaiting_input")
    assert body_of(api.answer(run, asked["data"]))["status"] == "running"
    eventually(lambda: remote.at("/after"))
    gate.set()
    assert api.result(run) == {}


def test_an_answer_given_just_as_the_run_parks_is_not_lost(api):
    again = node("again", "loop", bodyEntry="ask", maxIterations=15, collect="{{ nodes.ask.data.values.text }}")
    graph = flow(
        [ask(formSchema=SAID), again],
        "start ask again.exhausted end",
        "again.continue ask",
        output={"v": "{{ nodes.again.data.results }}"},
    )
    run = api.start(graph)
    for event in api.follow(run):
        if event["type"] == "run.awaiting_input":
            body_of(api.answer(run, event["data"], text=event["path"]))
    assert api.result(run) == {"v": [f"again[{n}]/ask" for n in range(15)]}


def test_a_timeout_takes_its_port_alone_or_fails_the_node(api):
    nodes = [ask(timeoutSeconds=0.2), transform("answered"), transform("late")]
    wired = api.start(flow(nodes, "start ask answered end", "ask.timeout late end"))
    unwired = api.start(flow(nodes[:1]))
    assert api.paths(wired) == ["start", "ask", "late", "end"]
    assert api.events(unwired)[-1]["data"]["error"]["code"] == "WORKFLOW_TIMEOUT"
    assert api.answer(wired, api.events(wired, "run.awaiting_input")[0]["data"]).status_code == 409


def test_waiting_for_a_person_counts_toward_no_timeout(api):
    run = api.run(flow([ask()], settings={"runTimeoutSeconds": 1, "nodeTimeoutSeconds": 0.1}))
    time.sleep(1.1)
    api.answer(run, run["pendingInputs"][0])
    assert api.result(run) == {}


def test_cancel_closes_the_model_call_and_nothing_follows(api, model, remote):
    model.script = lambda _: ["thinking", threading.Event()]
    run = api.start(flow([node("a", "agent", agentId="assistant", promptTemplate="x"), api.http_nodes(remote)("pay")]))
    next(event for event in api.follow(run) if event["type"] == "node.output.delta")
    api.act(f"runs/{run['id']}/cancel")
    eventually(lambda: model.requests[0].closed, 5)
    assert [event["type"] for event in api.events(run)][-3:] == [
        "run.cancel_requested",
        "node.cancelled",
        "run.cancelled",
    ]
    assert (api.act(f"runs/{run['id']}/cancel")["status"], remote.received) == ("cancelled", [])


def test_a_waiting_run_is_cancelled_at_once_and_its_question_closes(api):
    run = api.run(flow([foreach("each", [1], [ask()])]))
    cancelled = api.act(f"runs/{run['id']}/cancel")
    assert (cancelled["status"], cancelled["pendingInputs"]) == ("cancelled", [])
    assert api.paths(run, "node.cancelled") == ["each[0]/ask", "each"]
    assert api.answer(run, run["pendingInputs"][0]).status_code == 409


def test_cancel_racing_completion_gives_one_ending_and_no_start_after_it(api, remote):
    version = api.publish(
        flow([foreach("each", [0] * 4, [api.http_nodes(remote)("post"), transform("t")], parallelism=1)])
    )

    def race(seed):
        run = api.start(version)
        time.sleep(random.Random(seed).random() * 0.08)
        api.act(f"runs/{run['id']}/cancel")
        return [event["type"] for event in api.events(run)]

    for types in together(24, race):
        after = types[types.index("run.cancel_requested") :] if "run.cancel_requested" in types else ["run.completed"]
        assert "node.started" not in after
        assert types[-1] == ("run.cancelled" if "run.cancel_requested" in types else "run.completed")
        assert types.count("node.started") == types.count("node.completed") + types.count("node.cancelled")


def test_a_retry_sends_none_of_the_writes_that_were_in_flight_again(api, remote):
    async def refuse_one_while_seven_wait(received):
        while len(remote.received) < 8:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        await asyncio.sleep(0 if received.json == 3 else 0.3)
        return 400 if received.json == 3 else None

    remote.script["/post"] = refuse_one_while_seven_wait
    post = api.http_nodes(remote)("post", body={"json": "{{ loops.each.item }}"})
    each = foreach("each", list(range(10)), [post], collect="{{ nodes.post.data.body.got }}")
    failed = api.run(flow([each], output={"v": "{{ nodes.each.data.results }}", "at": "{{ run.startedAt }}"}))
    remote.script.clear()
    replies = together(2, lambda _: api.post(f"runs/{failed['id']}/retry"))
    assert sorted(reply.status_code for reply in replies) == [200, 201]
    again, same = (reply.json() for reply in replies)
    assert (again["id"], api.result(again)) == (same["id"], {"v": list(range(10)), "at": failed["startedAt"]})
    assert sorted(each.json for each in remote.received) == sorted([*range(10), 3])
    assert sum(event["data"].get("kept", False) for event in api.events(again, "node.completed")) == 8


def test_a_write_that_timed_out_is_sent_again_only_at_a_persons_word(api, remote):
    gate = remote.gate("/pay")
    run = api.run(
        flow([api.http_nodes(remote)("pay", timeoutSeconds=0.5, retry={"maxAttempts": 3, "backoffSeconds": 0})])
    )
    [question] = run["pendingInputs"]
    assert (question["kind"], question["actions"]) == ("uncertain_effect", ["retry", "skip", "fail"])
    api.answer(run, question, "fail")
    again = api.rest(retry(api, run))
    assert (again["status"], len(remote.received)) == ("awaiting_input", 1)
    gate.set()
    api.answer(again, again["pendingInputs"][0], "retry")
    assert (api.result(again), len(remote.received)) == ({}, 2)


def test_a_write_whose_reply_could_not_be_read_is_not_sent_again_by_a_retry(api, remote):
    remote.script["/pay"] = lambda _: web.Response(text="{broken", content_type="application/json")
    again = retry(api, api.start(flow([api.http_nodes(remote)("pay", responseType="json")])))
    assert (api.rest(again)["pendingInputs"][0]["kind"], len(remote.received)) == ("uncertain_effect", 1)


def test_a_retry_keeps_answers_files_and_the_idempotency_key_and_a_fork_gets_a_new_key(api, remote):
    remote.script["/put"] = lambda _: 400
    doc = node("doc", "document", name="a.md", format="markdown", content="{{ nodes.ask.data.values.text }}")
    run = api.run(flow([ask(formSchema=SAID), doc, api.http_nodes(remote)("put", idempotent=True)]))
    api.answer(run, run["pendingInputs"][0], text="kept")
    assert api.rest(run)["status"] == "failed"
    remote.script.clear()
    again = retry(api, run)
    fork = api.act(f"runs/{again['id']}/fork", fromNodeId="put") if api.result(again) == {} else None
    assert (api.result(fork), fork["forkOfRunId"]) == ({}, again["id"])
    first, second, third = (each.headers["Idempotency-Key"] for each in remote.received)
    assert first == second != third
    artifact = api.read(f"runs/{run['id']}/artifacts")["items"][0]["artifactId"]
    assert api.delete(f"runs/{run['id']}/artifacts/{artifact}").status_code == 204
    assert (api.files(run), api.files(fork)["a.md"].strip()) == ({}, b"kept")


def test_a_retry_carries_on_in_the_middle_of_a_loop(api, remote):
    remote.script["/post"] = lambda received: 400 if received.json == 2 else None
    post = api.http_nodes(remote)("post", body={"json": "{{ loops.again.vars.n }}"})
    variables = {"n": {"initial": 0, "next": "{{ nodes.post.data.body.got | add(1) }}"}}
    more = {"while": when("{{ loops.again.vars.n }}", "lt", 4)}
    again = node(
        "again",
        "loop",
        bodyEntry="post",
        maxIterations=9,
        variables=variables,
        collect="{{ loops.again.vars.n }}",
        **more,
    )
    run = api.run(
        flow(
            [post, again],
            "start post again.done end",
            "again.continue post",
            output={"v": "{{ nodes.again.data.results }}"},
        )
    )
    remote.script.clear()
    assert api.result(retry(api, run)) == {"v": [0, 1, 2, 3]}
    assert [each.json for each in remote.received] == [0, 1, 2, 2, 3]


def test_a_retry_gives_the_sources_of_a_failed_merge_another_try(api, remote):
    remote.script["/a"] = lambda _: 404
    run = api.run(flow([api.http_nodes(remote)("a", "GET"), node("m", "merge", strategy="any_success")]))
    assert run["error"]["code"] == "WORKFLOW_MERGE_FAILED"
    remote.script.clear()
    assert api.result(retry(api, run)) == {}


def test_a_fork_repeats_no_write_because_edges_or_config_keys_were_reordered(api, remote):
    write = api.http_nodes(remote)("write")
    reordered = write | {"config": dict(reversed(write["config"].items()))}
    run = api.run(flow([transform("x"), write], "start x write end", "start write"))
    draft = flow([transform("x"), reordered], "start write end", "start x write")
    body_of(api.put(f"{run['workflowId']}/draft", json={"expectedRevision": 1, "graph": draft}))
    api.result(api.act(f"runs/{run['id']}/fork", fromNodeId="end", executionMode="draft"))
    assert len(remote.received) == 1


def test_a_fork_runs_again_what_has_changed(api, remote):
    def graph(second):
        return flow([call("a"), call("b", body={"json": second}), call("c"), call("d")])

    call = api.http_nodes(remote)
    run = api.run(graph(1))
    api.put(f"{run['workflowId']}/draft", json={"expectedRevision": 1, "graph": graph(2)})
    for choice, sent in (({}, "d"), ({"executionMode": "draft"}, "bcd")):
        remote.reset()
        api.result(api.act(f"runs/{run['id']}/fork", fromNodeId="d", **choice))
        assert "".join(each.path[1:] for each in remote.received) == sent
    assert api.post(f"runs/{run['id']}/fork", json={"fromNodeId": "zz"}).status_code == 400
