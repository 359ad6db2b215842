import { expect, test } from "vitest";
import { parse, stringify } from "@/lib/json";
import { diff } from "./diff";
import { canConnect, configure, connect, mapBodies, mapNodes, move, remove } from "./edit";
import { addNode, blankGraph, copy, paste, rehome, spotAfter } from "./insert";
import { layOut, placed } from "./layout";
import { referencesFrom, spellOut } from "./references";
import { rename } from "./rename";
import { partInUse } from "./part";
import { around, overlap, sceneOf } from "./scene";
import type { Edge, Graph, GraphNode, NodeType } from "./types";
import { allEdges, places } from "./walk";

const kind = (type: string, ports: string[], dataFields: string[] = []) =>
  [type, { type, ports, dataFields } as NodeType] as const;
const types = new Map([
  kind("condition", ["else"]),
  kind("loop", ["continue", "done", "exhausted"]),
  kind("agent", [], ["answer"]),
]);

/** `a>b`, or `a:port>b`. */
function edges(...routes: string[]): Edge[] {
  return routes.map((route) => {
    const [, source = "", sourcePort, target = ""] = /^(.+?)(?::(.+))?>(.+)$/.exec(route) ?? [];
    return { source, target, ...(sourcePort && { sourcePort }) };
  });
}
const routes = (graph: Graph) =>
  allEdges(graph).map((edge) => `${edge.source}${edge.sourcePort ? `:${edge.sourcePort}` : ""}>${edge.target}`);
const configOf = (graph: Graph, id: string) => places(graph).get(id)?.node.config;

const review: Graph = {
  inputSchema: { properties: { year: {}, "sales region": {} } },
  nodes: [
    { id: "start", type: "start" },
    { id: "writer", type: "agent", config: { promptTemplate: "nodes.writer {{ loops.again.vars.note }}" } },
    {
      id: "verdict",
      type: "condition",
      config: { branches: [{ port: "good", when: { left: "{{ nodes.writer.data.answer }}" } }] },
    },
    { id: "again", type: "loop", config: { bodyEntry: "writer", variables: { note: {} } } },
    {
      id: "each",
      type: "foreach",
      config: {
        body: {
          nodes: [
            {
              id: "inner",
              type: "code",
              config: { source: "{{ nodes.writer }}", inputs: '{{ nodes["writer"].data | default("nodes.writer") }}' },
            },
          ],
        },
      },
    },
    { id: "out", type: "output" },
  ],
  edges: edges(
    "start>writer",
    "writer>verdict",
    "verdict:good>each",
    "verdict:else>again",
    "again:continue>writer",
    "each>out",
  ),
};

test("a half-made graph loses nothing by being laid out and edited", () => {
  const text =
    '{"x-team":"ops","nodes":[{"id":"a","type":"mystery","note":1,"config":{"2":9007199254740993,"1":null}},{"id":"a","type":"agent"},' +
    '{"type":"no id"},7,{"id":"b","type":"foreach","config":{"body":"soon"}}],' +
    '"edges":[{"id":"e","source":"a","target":"gone"},{"source":"a","sourcePort":"odd","target":"b","label":"x"},{"source":"a"},{"source":"a","sourcePort":5,"target":"b"}]}';
  const opened = placed(parse(text) as unknown as Graph, types);
  const edited = remove(move(opened, ["a"], { x: 5, y: 5 }), ["nothing"]);
  expect(stringify(mapBodies(edited, (body) => mapNodes(body, ({ position: _position, ...node }) => node)))).toBe(text);
  expect([...sceneOf(opened, types).wires.values()].map(({ edge }) => edge.sourcePort)).toEqual(["odd"]);
});

function randomBody(random: () => number, prefix: string): Graph {
  const nodes = Array.from({ length: 1 + Math.floor(random() * (prefix ? 4 : 25)) }, (_, index): GraphNode => {
    const id = `${prefix}n${index}`;
    return prefix.length < 6 && random() < 0.15
      ? { id, type: "foreach", config: { body: randomBody(random, `${id}-`) as never } }
      : { id, type: "agent" };
  });
  const before = (index: number) => nodes[Math.max(0, index - 1 - Math.floor(random() ** 3 * 4))]?.id ?? "";
  return { nodes, edges: nodes.slice(1).map((node, index) => ({ source: before(index + 1), target: node.id })) };
}

test("no two cards of a body overlap after layout", () => {
  let seed = 7;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  for (let round = 0; round < 30; round++) {
    const cards = [...sceneOf(layOut(randomBody(random, ""), types), types).cards.values()];
    const clashes = cards.filter((a) =>
      cards.some((b) => a !== b && a.parentId === b.parentId && overlap(a.box, b.box)),
    );
    expect(clashes).toEqual([]);
  }
});

test("a loop's way back passes below the cards that it goes round", () => {
  const { cards, wires } = sceneOf(layOut(review, types), types);
  const [back] = [...wires.values()].filter((wire) => wire.closesLoop);
  const lane = (cards.get("again")?.box.y ?? 0) + (back?.drop ?? 0);
  for (const id of ["writer", "verdict"]) expect(lane).toBeGreaterThan((cards.get(id)?.box.y ?? Infinity) + 60);
});

test("a new id reaches edges, bodyEntry and expressions, and leaves other text alone", () => {
  const renamed = rename(review, new Map([["writer", "作者"]]));
  expect(routes(renamed)).toContain("again:continue>作者");
  expect(configOf(renamed, "again")?.bodyEntry).toBe("作者");
  expect(configOf(renamed, "作者")?.promptTemplate).toBe("nodes.writer {{ loops.again.vars.note }}");
  expect(configOf(renamed, "inner")).toEqual({
    source: "{{ nodes.writer }}",
    inputs: '{{ nodes.作者.data | default("nodes.writer") }}',
  });
});

test("edges follow a renamed port and go with a removed one", () => {
  expect(routes(configure(review, "verdict", { branches: [{ port: "fine" }] }))).toContain("verdict:fine>each");
  expect(routes(configure(review, "verdict", { branches: [] })).filter((route) => route.startsWith("verdict"))).toEqual(
    ["verdict:else>again"],
  );
});

test("only a loop may lead back, and doing so sets its bodyEntry", () => {
  expect(
    edges("verdict:good>writer", "writer>inner", "start>writer", "again:done>out").map((edge) =>
      canConnect(review, edge),
    ),
  ).toEqual([false, false, false, true]);
  const moved = connect(review, { source: "again", sourcePort: "continue", target: "verdict" });
  expect([configOf(moved, "again")?.bodyEntry, routes(moved).filter((route) => route.startsWith("again"))]).toEqual([
    "verdict",
    ["again:continue>verdict"],
  ]);
});

test("nodes added one after another make a chain with room for each", () => {
  let [graph, last] = [blankGraph(), "start"];
  for (const type of ["agent", "agent", "condition"])
    [graph, last] = addNode(graph, types, type, spotAfter(graph, types, last) ?? {});
  expect(routes(graph).toSorted()).toEqual([
    "agent>agent_2",
    "agent_2>condition",
    "condition:yes>output",
    "start>agent",
  ]);
  expect(graph.nodes.map((node) => node.position?.x)).toEqual([0, 1120, 280, 560, 840]);
});

test("pasted nodes get free ids and refer to each other", () => {
  const graph = placed(review, types);
  const [pasted, ids] = paste(graph, types, copy(graph, types, ["writer", "verdict", "each", "inner"]) ?? "");
  expect(ids).toEqual(["writer_2", "verdict_2", "each_2"]);
  expect(places(pasted).get("inner_2")?.parent?.node.id).toBe("each_2");
  expect(stringify(configOf(pasted, "verdict_2"))).toContain("nodes.writer_2.data");
  expect(routes(pasted)).toContain("verdict_2:good>each_2");
  expect(paste(graph, types, "just words")[0]).toBe(graph);
});

test("a node moves into a foreach and out again, but an output does not", () => {
  const graph = placed(review, types);
  const inside = rehome(graph, types, "writer", "each");
  expect(places(inside).get("writer")?.parent?.node.id).toBe("each");
  expect(places(rehome(inside, types, "writer", undefined)).get("writer")?.parent).toBeUndefined();
  expect(rehome(graph, types, "out", "each")).toBe(graph);
});

test("completion offers what is upstream, and the loops around the node", () => {
  const offered = (id: string) => spellOut(referencesFrom(review, types, id)).map(({ path }) => path);
  expect(offered("writer")).toEqual(expect.arrayContaining(['inputs["sales region"]', "loops.again.vars.note"]));
  expect(offered("writer")).not.toContain("nodes.verdict.data");
  expect(offered("inner")).toEqual(expect.arrayContaining(["loops.each.item", "nodes.writer.data.answer"]));
  expect(offered("inner")).not.toContain("loops.again.index");
});

test("a diff names what changed, ignores positions, and keeps what was removed in view", () => {
  const later = configure(remove(layOut(review, types), ["again"]), "writer", { promptTemplate: "new" });
  const { changes, fields, union } = diff(review, later);
  expect([...changes].filter(([key]) => !key.startsWith("["))).toEqual([
    ["writer", "changed"],
    ["again", "removed"],
  ]);
  expect(fields.get("writer")?.map(({ path, after }) => [path, after])).toEqual([["config.promptTemplate", "new"]]);
  expect(routes(union).toSorted()).toEqual(routes(review).toSorted());
});

test("a chain as long as the server allows is laid out", () => {
  const nodes = Array.from({ length: 2000 }, (_, index) => ({ id: `n${index}`, type: "agent" }));
  const chain = { nodes, edges: nodes.slice(1).map(({ id }, index) => ({ source: `n${index}`, target: id })) };
  expect(new Set(placed(chain, types).nodes.map((node) => stringify(node.position))).size).toBe(2000);
});

test("of a large scene, a container comes with the cards that give it its size, and a wire with its ends", () => {
  const nodes = Array.from({ length: 400 }, (_, index) => ({ id: `n${index}`, type: "agent" }));
  const body = { nodes, edges: edges(...nodes.slice(1).map(({ id }, index) => `n${index}>${id}`)) };
  const scene = sceneOf(
    layOut({ nodes: [{ id: "each", type: "foreach", config: { body } }] } as unknown as Graph, types),
    types,
  );
  const contents = (part: typeof scene) => around([...part.cards.values()].slice(1).map((card) => card.box));
  const wire = [...scene.wires.keys()][200] ?? "";
  const part = partInUse(scene, contents(scene), [wire], []);
  expect([...part.cards.keys()]).toEqual(expect.arrayContaining(["each", "n200", "n201"]));
  expect(part.wires.has(wire)).toBe(true);
  expect(part.cards.size).toBeLessThan(8);
  expect(contents(part)).toEqual(contents(scene));
});

test("pasted nodes whose ids share a stem each get a free one", () => {
  const graph = layOut({ nodes: ["a", "a_2", "a_4"].map((id) => ({ id, type: "agent" })) }, types);
  expect(paste(graph, types, stringify(graph))[1]).toEqual(["a_3", "a_5", "a_6"]);
});
