/** Two versions of a graph drawn as one. */
import { asObject, isObject, stringify, withKey, type Json } from "@/lib/json";
import { append } from "./edit";
import type { Graph, GraphNode } from "./types";
import { allEdges, ancestors, edgeKey, isContainer, places } from "./walk";

export type Change = "added" | "removed" | "changed";

export interface FieldChange {
  path: string;
  before?: Json;
  after?: Json;
}

export interface Diff {
  /** The later graph, with what was removed put back. Those nodes have no position, since others may have taken it. */
  union: Graph;
  /** By node id or edge key. */
  changes: Map<string, Change>;
  /** By node id; the graph's own fields are under "". */
  fields: Map<string, FieldChange[]>;
}

function compare(before: Json | undefined, after: Json | undefined, path = ""): FieldChange[] {
  if (!isObject(before ?? {}) || !isObject(after ?? {}))
    return stringify(before ?? null) === stringify(after ?? null) ? [] : [{ path, before, after }];
  const keys = new Set([...Object.keys(asObject(before)), ...Object.keys(asObject(after))]);
  return [...keys].flatMap((key) =>
    compare(asObject(before)[key], asObject(after)[key], path ? `${path}.${key}` : key),
  );
}

function content(node: GraphNode): Json {
  const config = isContainer(node) ? withKey(asObject(node.config), "body", undefined) : node.config;
  return { type: node.type, name: node.name, description: node.description, config };
}

const own = ({ nodes: _nodes, edges: _edges, ...rest }: Graph) => rest as Json;

export function diff(before: Graph, after: Graph): Diff {
  const [old, now] = [places(before), places(after)];
  const changes = new Map<string, Change>();
  const fields = new Map([["", compare(own(before), own(after))]]);
  let union = after;

  for (const [id, { node, parent }] of now) {
    const earlier = old.get(id);
    const changed =
      earlier &&
      compare(
        { ...asObject(content(earlier.node)), inside: earlier.parent?.node.id },
        { ...asObject(content(node)), inside: parent?.node.id },
      );
    if (!changed) changes.set(id, "added");
    else if (changed.length) changes.set(id, "changed");
    if (changed?.length) fields.set(id, changed);
  }
  for (const [id, place] of old) {
    if (now.has(id)) continue;
    changes.set(id, "removed");
    const cameWithContainer = ancestors(place).some(({ node }) => !now.has(node.id));
    if (!cameWithContainer)
      union = append(union, place.parent?.node.id, { nodes: [{ ...place.node, position: null }] });
  }

  const [oldKeys, newKeys] = [new Set(allEdges(before).map(edgeKey)), new Set(allEdges(after).map(edgeKey))];
  for (const key of newKeys) if (!oldKeys.has(key)) changes.set(key, "added");
  for (const edge of allEdges(before)) {
    if (newKeys.has(edgeKey(edge))) continue;
    changes.set(edgeKey(edge), "removed");
    union = append(union, places(union).get(edge.source)?.parent?.node.id, { nodes: [], edges: [edge] });
  }
  return { union, changes, fields };
}
