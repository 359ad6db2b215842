/** Reading a graph. A draft may be half made, so whatever is not a node or an edge is passed over, and kept. */
import { asList, asObject, isObject } from "@/lib/json";
import { groupBy } from "@/lib/lists";
import type { Body, Edge, Graph, GraphNode } from "./types";

export const isNode = (node: unknown): node is GraphNode =>
  isObject(node) && typeof node.id === "string" && typeof node.type === "string";
export const isEdge = (edge: unknown): edge is Edge =>
  isObject(edge) &&
  typeof edge.source === "string" &&
  typeof edge.target === "string" &&
  typeof (edge.sourcePort ?? "") === "string";

export const nodesOf = (body: Body): GraphNode[] => (asList(body.nodes) as unknown[]).filter(isNode);
export const edgesOf = (body: Body): Edge[] => (asList(body.edges) as unknown[]).filter(isEdge);
export const isContainer = (node: GraphNode): boolean => node.type === "foreach";
export const bodyOf = (node: GraphNode): Body => ({ nodes: [], ...asObject(node.config?.body) });
export const edgeKey = (edge: Edge): string => JSON.stringify([edge.source, edge.sourcePort ?? "", edge.target]);

export interface Place {
  node: GraphNode;
  body: Body;
  /** The `foreach` that holds the node. */
  parent?: Place;
}

const indexes = new WeakMap<Body, Map<string, Place>>();

/** Every node by its id, containers before what they hold. */
export function places(graph: Graph): ReadonlyMap<string, Place> {
  const known = indexes.get(graph);
  if (known) return known;
  const index = new Map<string, Place>();
  const visit = (body: Body, parent?: Place) => {
    for (const node of nodesOf(body)) {
      if (index.has(node.id)) continue;
      const place = { node, body, parent };
      index.set(node.id, place);
      if (isContainer(node)) visit(bodyOf(node), place);
    }
  };
  visit(graph);
  indexes.set(graph, index);
  return index;
}

export function allEdges(graph: Graph): Edge[] {
  const containers = [...places(graph).values()].filter(({ node }) => isContainer(node));
  return [graph, ...containers.map(({ node }) => bodyOf(node))].flatMap(edgesOf);
}

export const ancestors = (place: Place): Place[] => (place.parent ? [place.parent, ...ancestors(place.parent)] : []);

/** The edges that close a cycle. */
export function backEdges(body: Body): Set<Edge> {
  const loops = new Set(nodesOf(body).flatMap((node) => (node.type === "loop" ? [node.id] : [])));
  return new Set(edgesOf(body).filter((edge) => edge.sourcePort === "continue" && loops.has(edge.source)));
}

/** The nodes before or after one, nearest first, without going round a cycle. */
export function reach(body: Body, id: string, way: "upstream" | "downstream"): Set<string> {
  const [from, to] = way === "upstream" ? (["target", "source"] as const) : (["source", "target"] as const);
  const back = backEdges(body);
  const steps = groupBy(
    edgesOf(body).filter((edge) => !back.has(edge)),
    (edge) => edge[from],
  );
  const found = new Set([id]);
  for (const current of found) for (const edge of steps.get(current) ?? []) found.add(edge[to]);
  found.delete(id);
  return found;
}
