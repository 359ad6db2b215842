/** What an expression may refer to from one node, as a tree of names for completion. */
import { asList, asObject, asText, isObject, type Json } from "@/lib/json";
import type { Graph, GraphNode, NodeTypes } from "./types";
import { ancestors, bodyOf, nodesOf, places, reach, type Place } from "./walk";

export interface Reference {
  name: string;
  detail?: string;
  /** Listed after all the others. */
  rare?: boolean;
  children?: Reference[];
}

const RARE_PARTS = ["status", "artifacts", "error", "warnings", "metadata", "messages"];

const leaves = (...names: string[]): Reference[] => names.map((name) => ({ name }));

function fromSchema(schema: Json | undefined): Reference[] {
  return Object.entries(asObject(asObject(schema).properties)).map(([name, field]) => ({
    name,
    detail: asText(asObject(field).title) || asText(asObject(field).type),
    children: asObject(field).format === "file" ? leaves("artifactId", "name", "mimeType", "size") : fromSchema(field),
  }));
}

const fromValue = (value: Json | undefined): Reference[] =>
  Object.entries(asObject(value)).map(([name, item]) => ({ name, children: fromValue(item) }));

const variables = (node: GraphNode): Reference => ({
  name: "vars",
  children: leaves(...Object.keys(asObject(node.config?.variables))),
});

function dataOf(node: GraphNode, graph: Graph, types: NodeTypes): Reference[] {
  const config = asObject(node.config);
  if (config.responseMode === "json") return fromSchema(config.responseSchema);
  if (isObject(config.values)) return fromValue(config.values);
  if (node.type === "merge" && config.strategy !== "first_success") {
    const edges = asList(places(graph).get(node.id)?.body.edges).map(asObject);
    return leaves(...edges.filter((edge) => edge.target === node.id).map((edge) => asText(edge.source)));
  }
  return (types.get(node.type)?.dataFields ?? []).map((name) => {
    if (name === "vars") return variables(node);
    return { name, children: name === "values" ? fromSchema(config.formSchema) : [] };
  });
}

/** The loops whose passes the node takes part in. */
function loopsAround(place: Place): GraphNode[] {
  return [place, ...ancestors(place)].flatMap(({ node, body }) => {
    const [before, after] = [
      reach(body, node.id, "upstream").add(node.id),
      reach(body, node.id, "downstream").add(node.id),
    ];
    const cycles = nodesOf(body).filter(
      (loop) => loop.type === "loop" && after.has(loop.id) && before.has(asText(loop.config?.bodyEntry)),
    );
    return node.type === "foreach" ? [node, ...cycles] : cycles;
  });
}

export function referencesFrom(graph: Graph, types: NodeTypes, id: string): Reference[] {
  const place = places(graph).get(id);
  if (!place) return [];
  const upstream = [place, ...ancestors(place)].flatMap(({ node, body }) => [...reach(body, node.id, "upstream")]);
  // A foreach's `collect`, `next` and `while` are read against its own body.
  const inside = place.node.type === "foreach" ? nodesOf(bodyOf(place.node)) : [];
  const nodes = [...inside, ...upstream.flatMap((other) => places(graph).get(other)?.node ?? [])]
    .filter((node) => node.type !== "start")
    .map((node) => ({
      name: node.id,
      detail: asText(node.name),
      children: [
        { name: "data", children: dataOf(node, graph, types) },
        ...RARE_PARTS.map((name) => ({ name, rare: true })),
      ],
    }));
  const loops = loopsAround(place).map((loop) => ({
    name: loop.id,
    children: [...(loop.type === "foreach" ? leaves("item") : []), { name: "index" }, variables(loop)],
  }));
  return [
    { name: "inputs", children: fromSchema(graph.inputSchema) },
    ...(loops.length ? [{ name: "loops", children: loops }] : []),
    { name: "nodes", children: nodes },
    { name: "run", children: leaves("id", "workflowId", "userId", "startedAt", "scheduledAt") },
  ];
}

const step = (name: string) => (/^[\p{L}\p{M}\p{N}_-]+$/u.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`);

/** Every path in the tree as an expression spells it, the most specific of each branch first. */
export function spellOut(
  references: Reference[],
  prefix = "",
  inherited?: string,
): { path: string; detail?: string; rare?: boolean }[] {
  return references.flatMap(({ name, detail = inherited, rare, children = [] }) => {
    const path = prefix ? prefix + step(name) : name;
    const isPrefixOnly = /^(nodes|loops)(\.[^.]+)?$|^run$/.test(path);
    return [...spellOut(children, path, detail || inherited), ...(isPrefixOnly ? [] : [{ path, detail, rare }])];
  });
}
