/** Two versions of a graph drawn as one. */
import { asObject, isObject, stringify, withKey, type Json } from "@/lib/json";
import { groupBy } from "@/lib/lists";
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
  const gone = [...old.values()].filter(({ node }) => !now.has(node.id));
  for (const { node } of gone) changes.set(node.id, "removed");
  // The others come back with their containers.
  const outermost = gone.filter((place) => ancestors(place).every(({ node }) => now.has(node.id)));
  let union = after;
  for (const siblings of groupBy(outermost, (place) => place.parent?.node.id ?? "").values()) {
    const nodes = siblings.map(({ node }) => ({ ...node, position: null }));
    union = append(union, siblings[0]?.parent?.node.id, { nodes });
  }

  const [oldKeys, newKeys] = [new Set(allEdges(before).map(edgeKey)), new Set(allEdges(after).map(edgeKey))];
  for (const key of newKeys) if (!oldKeys.has(key)) changes.set(key, "added");
  const cut = allEdges(before).filter((edge) => !newKeys.has(edgeKey(edge)));
  for (const edge of cut) changes.set(edgeKey(edge), "removed");
  const homes = places(union);
  for (const [parentId, edges] of groupBy(cut, (edge) => homes.get(edge.source)?.parent?.node.id ?? ""))
    union = append(union, parentId || undefined, { nodes: [], edges });
  return { union, changes, fields };
}
