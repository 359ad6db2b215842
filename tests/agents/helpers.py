import json
import sys
from pathlib import Path

from tests.kit.graphs import flow, node

MCP_SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
AT_ONCE = {"maxAttempts": 3, "backoffSeconds": 0}


def agent(id="a", prompt="go", type="agent", **config):
    return node(id, type, **{"agentId": "writer", "promptTemplate": prompt, "retry": AT_ONCE} | config)


def asking(prompt="go", top=None, **config):
    """A graph of one agent node, whose data is the run's output."""
    return flow([agent("a", prompt, **config)], output="{{ nodes.a.data }}", **top or {})


def streamed(api, run, path="a"):
    """The text that a reader is left with: that of the last attempt."""
    deltas = [event["data"] for event in api.events(run, "node.output.delta") if event["path"] == path]
    return "".join(delta["delta"] for delta in deltas if delta["attempt"] == deltas[-1]["attempt"])


def tool_steps(api, run):
    """(name, input, status, output) of each call."""
    started = {event["data"]["toolCallId"]: event["data"] for event in api.events(run, "node.tool.started")}
    finished = [event["data"] for event in api.events(run, "node.tool.finished")]
    assert len(finished) == len(started) == len(api.events(run, "node.tool.started"))
    return [(each["name"], started[each["toolCallId"]]["input"], each["status"], each["output"]) for each in finished]


def on_record(api, run):
    """All that can be read about a run."""
    return json.dumps([api.rest(run), api.events(run), api.nodes(run)], ensure_ascii=False)


def problems(api, graph):
    return " ".join(issue["message"] for issue in api.issues(graph))


def write_files(folder, files):
    """JSON is YAML too."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")


def skill_text(name, more=""):
    return f"---\nname: {name}\ndescription: About {name}\n{more}\n---\nBODY-OF-{name}\n"
