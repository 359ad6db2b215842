"""The features that `features` times. `prepare(bench, size)` gives the action to time, and that gives its check."""

import json
import random
from functools import partial

from benchmarks.feature_bench import sales
from tests.documents.test_reading_office import pdf
from tests.kit.client import body_of
from tests.kit.graphs import condition, fields, flow, foreach, node, transform, when
from tests.kit.model import ToolCall

ROWS, ALL_ROWS = "nodes.q.data.rows", "{{ nodes.q.data.rows }}"
JSON_MODE = {"responseMode": "json", "responseSchema": fields(rows="array")}
FILE = fields(file={"format": "file"})
SECTION = (
    "## Part {0}\n\nSales rose by **{0}%** in the *east*; see [the notes](https://example.com/{0}).\n\n- a\n- b\n\n"
)


def query(bench, size):
    return bench.running(flow([bench.query(size)], output={"n": "{{ nodes.q.data.rowCount }}"}), {"n": size})


def filtering(filters, counting, bench, size):
    nodes = [bench.query(size), transform("t", v=f"{{{{ {ROWS} | {filters} }}}}")]
    return bench.running(flow(nodes, output={"n": f"{{{{ nodes.t.data.v | {counting} }}}}"}), {"n": size})


def branching(bench, size):
    absent = when(f'{{{{ {ROWS} | pluck("id") }}}}', "not_contains", "-1")
    nodes = [bench.query(size), condition("c", yes=absent), transform("t", v=ALL_ROWS), node("m", "merge")]
    output = {"n": "{{ nodes.m.data.t.v | length }}"}
    return bench.running(flow(nodes, "start q c.yes t m end", "c.else m", output=output), {"n": size})


def calling(bench, size):
    child = bench.api.publish(flow(output={"id": "{{ inputs.row.id }}"}, inputSchema=fields(row="object")))
    call = node("s", "subworkflow", versionId=child["id"], inputs={"row": "{{ loops.f.item }}", "all": ALL_ROWS})
    each = foreach("f", ALL_ROWS, [call], collect="{{ nodes.s.data.id }}")
    limits = {"maxSteps": 100_000, "maxLoopIterations": size}
    graph = flow([bench.query(size), each], output={"n": "{{ nodes.f.data.results | sum }}"}, settings=limits)
    return bench.running(graph, {"n": sum(range(size))})


def looping(bench, size):
    variables = {"rows": {"initial": ALL_ROWS}, "n": {"initial": 0, "next": "{{ nodes.t.data.n }}"}}
    go_on = {"while": when("{{ loops.l.vars.n }}", "lt", size)}
    loop = node("l", "loop", bodyEntry="t", maxIterations=size, variables=variables, **go_on)
    nodes = [bench.query(size), transform("t", n="{{ loops.l.vars.n | add(1) }}"), loop]
    output, limits = {"n": "{{ nodes.l.data.vars.n }}"}, {"maxSteps": 100_000, "maxLoopIterations": size}
    return bench.running(
        flow(nodes, "start q t l.done end", "l.continue t", output=output, settings=limits), {"n": size}
    )


def asking(bench, size):
    nodes = [bench.query(size), node("ask", "human_input", formSchema=fields(ok="boolean"))]
    version = bench.api.publish(flow(nodes, output={"n": f"{{{{ {ROWS} | length }}}}"}))

    def action():
        run = bench.api.run(version)
        bench.api.answer(run, run["pendingInputs"][0], ok=True)
        return partial(same, bench.api.result(run), {"n": size})

    return action


def coding(runtime, bench, size):
    source = "def main(inputs):\n    return {'rows': inputs['rows'][::-1]}"
    code = node("c", "code", runtime=runtime, source=source, inputs={"rows": ALL_ROWS})
    return bench.running(flow([bench.query(size), code], output="{{ nodes.c.data.rows[0] }}"), sales(size)[-1])


def document(bench, size, format):
    content = ALL_ROWS if format in ("csv", "xlsx") else f"# Sales\n\n{{{{ {ROWS} | table }}}}"
    return flow([bench.query(size), node("d", "document", format=format, content=content)])


def writing(format, bench, size):
    return bench.running(document(bench, size, format), lambda run: b"%d" % (size - 1) in bench.last_bytes(run))


def prose(bench, size):
    graph = flow([node("d", "document", format="docx", content="{{ inputs.text }}")])
    text = "".join(map(SECTION.format, range(size)))
    return bench.running(graph, lambda run: b"Part %d" % (size - 1) in bench.last_bytes(run), text=text)


def reading(format, counting, bench, size):
    made = pdf(*map(str, range(size))) if format == "pdf" else None
    [(name, content)] = (
        [("a.pdf", made)] if made else bench.api.files(bench.api.run(document(bench, size, format))).items()
    )
    output = {"n": f"{{{{ nodes.e.data.{counting} }}}}"}
    graph = flow([node("e", "extract", file="{{ inputs.file }}")], output=output, inputSchema=FILE)
    return bench.running(graph, {"n": size}, file=bench.api.upload(name, content))


def answering(script, field, bench, size, **config):
    bench.model.script = partial(script, size)
    agent = node("a", "agent", agentId="assistant", promptTemplate="go", **config)
    return bench.running(flow([agent], output={"n": f"{{{{ nodes.a.data.{field} | length }}}}"}), {"n": size})


def in_json(size, request):
    text = json.dumps({"rows": sales(size)})
    return [text[at : at + 100] for at in range(0, len(text), 100)]


def with_tools(size, request):
    done = len(request.tool_results)
    return ["x" * done] if done == size else [ToolCall("write_file", {"path": "/outputs/a.txt", "content": "a" * 999})]


def moving(bench, size):
    version, content = bench.api.publish(flow(inputSchema=FILE)), random.Random(1).randbytes(size * 2**20)

    def action():
        file = bench.api.upload("a.bin", content)
        run = bench.api.run(version, file=file)
        return partial(same, bench.api.get(f"runs/{run['id']}/artifacts/{file['artifactId']}").content, content)

    return action


def giving(bench, size):
    row = fields(id="integer", customer="string", total="string", day="string", share="number")
    row["properties"]["note"] = {"type": "string", "default": ""}
    schema = fields(rows={"type": "array", "items": row})
    graph = flow(output={"n": '{{ inputs.rows | pluck("note") | length }}'}, inputSchema=schema)
    return bench.running(graph, {"n": size}, rows=sales(size))


def listing(bench, size):
    run = bench.api.run(flow([bench.query(size), transform("t", v=ALL_ROWS)]))

    def check(response):
        same(body_of(response)["items"][-1]["output"]["data"]["v"][-1], sales(size)[-1])

    return lambda: partial(check, bench.api.get(f"runs/{run['id']}/nodes?path=t"))


def same(found, expected):
    assert found == expected
