import { asObject, fromEntries, mapTexts, type JsonObject } from "@/lib/json";
import { mapBodies, mapEdges, mapNodes } from "./edit";
import type { Body, GraphNode } from "./types";

export const NODE_ID = /^[\p{L}\p{M}\p{N}_-]{1,100}$/u;

const EXPRESSION = /\{\{(?:"(?:[^"\\]|\\.)*"|[^"])*?\}\}/g;
const STRING_OR_REFERENCE =
  /(?<![\p{L}\p{N}_.-])(nodes|loops)(?:\.([\p{L}\p{M}\p{N}_-]+)|\["([^"\\]*)"\])|"(?:[^"\\]|\\.)*"/gu;
/** Config keys whose text is never read as a template. A body's nodes are renamed in their own turn. */
const LITERAL = new Set(["statement", "source"]);

function renameIn(text: string, names: ReadonlyMap<string, string>): string {
  const rename = (match: string, root?: string, dotted?: string, quoted?: string): string => {
    // The argument of `each` is a template of its own.
    if (!root) return `"${renameIn(match.slice(1, -1), names)}"`;
    const name = names.get(dotted ?? quoted ?? "");
    return name === undefined ? match : `${root}.${name}`;
  };
  return text.replace(EXPRESSION, (expression) => expression.replace(STRING_OR_REFERENCE, rename));
}

function renameConfig(node: GraphNode, names: ReadonlyMap<string, string>): JsonObject {
  return fromEntries(
    Object.entries(asObject(node.config)).map(([key, value]) => {
      if (key === "bodyEntry" && typeof value === "string") return [key, names.get(value) ?? value];
      const literal = LITERAL.has(key) || (key === "body" && node.type === "foreach");
      return [key, literal ? value : mapTexts(value, (text) => renameIn(text, names))];
    }),
  );
}

/** Gives nodes new ids. Edges, `bodyEntry` and references in expressions follow. */
export function rename<B extends Body>(graph: B, names: ReadonlyMap<string, string>): B {
  const named = (id: string) => names.get(id) ?? id;
  return mapBodies(graph, (body) => {
    const renamed = mapNodes(body, (node) => ({
      ...node,
      id: named(node.id),
      ...(node.config && { config: renameConfig(node, names) }),
    }));
    return mapEdges(renamed, (edge) => ({ ...edge, source: named(edge.source), target: named(edge.target) }));
  });
}
