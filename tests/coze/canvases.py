"""Short ways to write Coze canvases, and Coze's routes as its page calls them."""

import json

from tests.kit.client import body_of

START, END = "100001", "900001"
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "float"}


def typed(shape):
    """A shape is "string", "integer", "float", "boolean", [shape] or {name: shape}; "name!" is required."""
    if isinstance(shape, list):
        return {"type": "list", "schema": typed(shape[0])}
    return {"type": "object", "schema": declare(shape)} if isinstance(shape, dict) else {"type": shape}


def declare(fields):
    return [{"name": name.rstrip("!"), "required": "!" in name, **typed(shape)} for name, shape in fields.items()]


def ref(path, shape="string"):
    """A path is "name" for an input of Start, or "node:name"."""
    node, _, name = path.rpartition(":")
    content = {"source": "block-output", "blockID": node or START, "name": name}
    return typed(shape) | {"value": {"type": "ref", "content": content}}


def lit(value, shape=None):
    return typed(_TYPES[type(value)] if shape is None else shape) | {"value": {"type": "literal", "content": value}}


def as_input(value):
    return value if isinstance(value, dict) else lit(value)


def params(given):
    return [{"name": name, "input": as_input(value)} for name, value in (given or {}).items()]


def block(id, type, inputs=None, outputs=None, **fields):
    data = {"nodeMeta": {"title": f"Title of {id}"}, "inputs": {"inputParameters": params(inputs), **fields}}
    data["outputs"] = outputs if isinstance(outputs, list) else declare(outputs or {})
    return {"id": id, "type": str(type), "meta": {"position": {"x": 0, "y": 0}}, "data": data}


def text(id, template, separator="", **inputs):
    settings = params({"concatResult": template, "arrayItemConcatChar": separator})
    return block(id, 15, inputs, {"output": "string"}, method="concat", concatParams=settings)


def code(id, source, inputs=None, outputs=None, **fields):
    return block(id, 5, inputs, outputs, **{"code": source, "language": 3} | fields)


def llm(id, prompt, inputs=None, outputs=None, settings=None, **fields):
    listed = params({"prompt": prompt, "responseFormat": lit("2", "integer")} | (settings or {}))
    return block(id, 3, inputs, outputs or {"output": "string"}, llmParam=listed, **fields)


def clause(left, operator, right=None):
    sides = {"left": {"input": left}} | ({} if right is None else {"right": {"input": as_input(right)}})
    return {"operator": operator, **sides}


def selector(id, *branches, logic=2):
    listed = [each if isinstance(each, list) else [each] for each in branches]
    return block(id, 8, branches=[{"condition": {"logic": logic, "conditions": each}} for each in listed])


def edges(routes):
    """A route is a run of ids: "a b.true c" leaves b by its port `true`."""
    made = []
    for route in routes:
        stops = [stop.partition(".") for stop in route.replace("START", START).replace("END", END).split()]
        for index, (source, _, port) in enumerate(stops[:-1]):
            made.append({"sourceNodeID": source, "targetNodeID": stops[index + 1][0], "sourcePortID": port})
    return made


def around(id, type, body, *routes, inputs=None, outputs=None, **fields):
    """A Loop or a Batch. Routes start and end at its own id, and by default chain the body."""
    node = block(id, type, inputs, params(outputs), **fields)
    prefix = "loop" if type == 21 else "batch"
    wires = edges(routes or [" ".join([id, *(each["id"] for each in body), id])])
    for edge in wires:
        if edge["sourceNodeID"] == id:
            edge["sourcePortID"] = f"{prefix}-function-inline-output"
        if edge["targetNodeID"] == id:
            edge["targetPortID"] = f"{prefix}-function-inline-input"
    return node | {"blocks": body, "edges": wires}


def canvas(nodes=(), *routes, inputs=None, output=None, **end):
    """With no routes, the nodes form a chain from Start to End."""
    ends = [block(START, 1, outputs=inputs), block(END, 2, output, **{"terminatePlan": "returnVariables"} | end)]
    chain = " ".join(["START", *(each["id"] for each in nodes), "END"])
    return {"nodes": [*ends, *nodes], "edges": edges(routes or [chain]), "versions": {"loop": "v2"}}


class Page:
    def __init__(self, api):
        self.api = api

    def post(self, route, **fields):
        path = route if route.startswith("/") else f"/api/workflow_api/{route}"
        return body_of(self.api.post(path, json={"space_id": "1"} | fields), 200)

    def call(self, route, **fields):
        reply = self.post(route, **fields)
        assert reply["code"] == 0, reply
        return reply["data"]

    def create(self):
        return self.call("create", name="test", desc="", icon_uri="")["workflow_id"]

    def load(self, id):
        return json.loads(self.call("canvas", workflow_id=id)["workflow"]["schema_json"])

    def commit_id(self, id):
        return self.call("canvas", workflow_id=id)["vcs_data"]["submit_commit_id"]

    def try_save(self, id, drawn, commit_id=None):
        schema = drawn if isinstance(drawn, str) else json.dumps(drawn)
        commit_id = self.commit_id(id) if commit_id is None else commit_id
        return self.post("save", workflow_id=id, submit_commit_id=commit_id, schema=schema)

    def save(self, drawn, id=None):
        id = id or self.create()
        reply = self.try_save(id, drawn)
        assert reply["code"] == 0, reply
        return id

    def issues(self, drawn):
        return [(each["nodeId"], each["message"]) for each in self.api.act(f"{self.save(drawn)}/validate")["issues"]]

    def publish(self, drawn):
        return self.api.act(f"{self.save(drawn)}/publish")

    def output(self, drawn, **inputs):
        return self.api.output(self.publish(drawn), **inputs)

    def error(self, drawn, **inputs):
        return self.api.error(self.publish(drawn), **inputs)

    def reply(self, run, **values):
        """Answers the first open question, and returns it."""
        question = min(self.api.rest(run)["pendingInputs"], key=lambda each: each["path"])
        body_of(self.api.answer(run, question, "submit", **values))
        return question
