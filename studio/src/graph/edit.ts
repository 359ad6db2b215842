/** Changes to a graph. Each returns a copy that shares whatever it did not touch. */
import { asList, asObject, isObject, withKey, type Json, type JsonObject } from "@/lib/json";
import { chosenPorts } from "./ports";
import type { Body, Edge, Graph, GraphNode, Point } from "./types";
import { bodyOf, edgeKey, edgesOf, isContainer, isEdge, isNode, nodesOf, places, reach } from "./walk";

const withConfig = (node: GraphNode, key: string, value: Json | Body | undefined): GraphNode => ({
  ...node,
  config: withKey(asObject(node.config), key, value),
});

/** Changes each node; one that maps to nothing is removed. */
export function mapNodes<B extends Body>(body: B, change: (node: GraphNode) => GraphNode | undefined): B {
  const nodes = (asList(body.nodes) as unknown[]).flatMap((node) => (isNode(node) ? (change(node) ?? []) : [node]));
  return { ...body, nodes };
}

export function mapEdges<B extends Body>(body: B, change: (edge: Edge) => Edge | undefined): B {
  if (!Array.isArray(body.edges)) return body;
  return { ...body, edges: body.edges.flatMap((edge) => (isEdge(edge) ? (change(edge) ?? []) : [edge])) };
}

/** Changes the graph and every body in it, innermost first. */
export function mapBodies<B extends Body>(body: B, change: <T extends Body>(body: T) => T): B {
  const descend = (node: GraphNode) =>
    isContainer(node) && isObject(node.config?.body) ? withConfig(node, "body", mapBodies(bodyOf(node), change)) : node;
  return change(mapNodes(body, descend));
}

function updateBody(graph: Graph, parentId: string | undefined, change: <T extends Body>(body: T) => T): Graph {
  if (parentId === undefined) return change(graph);
  return updateNode(graph, parentId, (node) => withConfig(node, "body", change(bodyOf(node))));
}

export function updateNode(graph: Graph, id: string, change: (node: GraphNode) => GraphNode): Graph {
  const place = places(graph).get(id);
  if (!place) return graph;
  const replace = (node: GraphNode) => (node === place.node ? change(node) : node);
  return updateBody(graph, place.parent?.node.id, (body) => mapNodes(body, replace));
}

/** Replaces a config. Edges follow `bodyEntry` and a port that was renamed, and go with a port that was removed. */
export function configure(graph: Graph, id: string, config: JsonObject): Graph {
  const node = places(graph).get(id)?.node;
  if (!node) return graph;
  const [before, after] = [chosenPorts(node), chosenPorts({ ...node, config })];
  const gone = before.filter((port) => !after.includes(port));
  const [successor] = after.filter((port) => !before.includes(port));
  const changed = updateNode(graph, id, () => ({ ...node, config }));
  const entry = config.bodyEntry;
  if (typeof entry === "string" && entry !== node.config?.bodyEntry)
    return connect(changed, edgeBetween(id, "continue", entry));
  if (gone.length !== 1) return changed;
  const follow = (edge: Edge) => {
    if (edge.source !== id || edge.sourcePort !== gone[0]) return edge;
    return successor === undefined ? undefined : { ...edge, sourcePort: successor };
  };
  return mapBodies(changed, (body) => mapEdges(body, follow));
}

export function append(graph: Graph, parentId: string | undefined, added: Body): Graph {
  return updateBody(graph, parentId, (body) => ({
    ...body,
    nodes: [...asList(body.nodes), ...added.nodes],
    edges: [...asList(body.edges), ...edgesOf(added)],
  }));
}

/** Removes nodes, with their edges, and edges by their keys. */
export function remove(graph: Graph, keys: string[]): Graph {
  const gone = new Set(keys);
  const stays = (edge: Edge) => !gone.has(edge.source) && !gone.has(edge.target) && !gone.has(edgeKey(edge));
  return mapBodies(graph, (body) => {
    const kept = mapNodes(body, (node) => (gone.has(node.id) ? undefined : node));
    return mapEdges(kept, (edge) => (stays(edge) ? edge : undefined));
  });
}

export const edgeBetween = (source: string, port: string, target: string): Edge =>
  port ? { source, target, sourcePort: port } : { source, target };

const closesLoop = (graph: Graph, edge: Edge) =>
  edge.sourcePort === "continue" && places(graph).get(edge.source)?.node.type === "loop";

/** The nodes that a port may be joined to: an edge stays within one body, and only a loop's `continue` leads back. */
export function connectable(graph: Graph, source: string, port: string): string[] {
  const body = places(graph).get(source)?.body;
  if (!body) return [];
  const barred = closesLoop(graph, edgeBetween(source, port, "")) ? new Set<string>() : reach(body, source, "upstream");
  for (const edge of edgesOf(body))
    if (edge.source === source && (edge.sourcePort ?? "") === port) barred.add(edge.target);
  return nodesOf(body).flatMap(({ id, type }) => (id === source || type === "start" || barred.has(id) ? [] : id));
}

export const canConnect = (graph: Graph, edge: Edge): boolean =>
  connectable(graph, edge.source, edge.sourcePort ?? "").includes(edge.target);

export function connect(graph: Graph, edge: Edge): Graph {
  if (!canConnect(graph, edge)) return graph;
  const parentId = places(graph).get(edge.source)?.parent?.node.id;
  if (!closesLoop(graph, edge)) return append(graph, parentId, { nodes: [], edges: [edge] });
  const isOldWayBack = (old: Edge) => old.source === edge.source && old.sourcePort === "continue";
  const cleared = updateBody(graph, parentId, (body) => mapEdges(body, (old) => (isOldWayBack(old) ? undefined : old)));
  const joined = append(cleared, parentId, { nodes: [], edges: [edge] });
  return updateNode(joined, edge.source, (node) => withConfig(node, "bodyEntry", edge.target));
}

/** Points an edge elsewhere. It keeps its place in the list, which decides a `first_success` merge. */
export function reconnect(graph: Graph, key: string, edge: Edge): Graph {
  const rest = remove(graph, [key]);
  if (!canConnect(rest, edge)) return graph;
  if (closesLoop(graph, edge)) return connect(rest, edge);
  const moved = (old: Edge) => ({ ...withKey(old, "sourcePort", undefined), ...edge });
  return mapBodies(graph, (body) => mapEdges(body, (old) => (edgeKey(old) === key ? moved(old) : old)));
}

export function move(graph: Graph, ids: Iterable<string>, by: Point): Graph {
  const moved = new Set(ids);
  const shift = (node: GraphNode) => {
    if (!moved.has(node.id)) return node;
    const { x = 0, y = 0 } = node.position ?? {};
    return { ...node, position: { x: Math.round(x + by.x), y: Math.round(y + by.y) } };
  };
  return mapBodies(graph, (body) => mapNodes(body, shift));
}
