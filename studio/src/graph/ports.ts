import { asList, asObject, asText } from "@/lib/json";
import type { Edge, GraphNode, NodeTypes } from "./types";

/** The port of an edge that names none. */
export const MAIN = "";

/** The ports that the node's author has named. */
export function chosenPorts({ type, config }: GraphNode): string[] {
  if (type === "condition") return asList(config?.branches).map((branch) => asText(asObject(branch).port));
  return type === "human_input" ? asList(config?.actions ?? ["submit"]).map(asText) : [];
}

export function declaredPorts(node: GraphNode, types: NodeTypes): string[] {
  const fixed = types.get(node.type)?.ports ?? [];
  // A loop's way back leaves downwards, so it comes last and crosses no other edge.
  const named = [
    ...chosenPorts(node).filter(Boolean),
    ...fixed.toSorted((a, b) => Number(a === "continue") - Number(b === "continue")),
  ];
  if (named.length === 0 && node.type !== "output") named.push(MAIN);
  if (node.type === "human_input" && node.config?.timeoutSeconds) named.push("timeout");
  if (node.config?.onError === "branch") named.push("error");
  return [...new Set(named)];
}

/** The declared ports, and any other that an edge leaves from, so that no edge goes undrawn. */
export function drawnPorts(node: GraphNode, types: NodeTypes, outgoing: Edge[] = []): string[] {
  return [...new Set([...declaredPorts(node, types), ...outgoing.map((edge) => edge.sourcePort ?? MAIN)])];
}
