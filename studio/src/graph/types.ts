import type { JsonObject } from "@/lib/json";

/** The standard graph. Edits copy objects whole, so keys that are not listed here are kept as well. */
export interface Graph extends Body {
  name?: string | null;
  description?: string | null;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  settings?: JsonObject;
}

export interface Body {
  nodes: GraphNode[];
  edges?: Edge[];
}

export interface GraphNode {
  id: string;
  type: string;
  name?: string | null;
  description?: string | null;
  config?: JsonObject;
  /** The card's top-left corner. In a `foreach`, it counts from the position of that node. */
  position?: Point | null;
}

export interface Edge {
  id?: string | null;
  source: string;
  target: string;
  sourcePort?: string | null;
}

export interface Point {
  x: number;
  y: number;
}

export interface Box extends Point {
  width: number;
  height: number;
}

export interface NodeType {
  type: string;
  title: string;
  description: string;
  category: string;
  configSchema: JsonObject;
  dataFields: string[];
  ports: string[];
}

export type NodeTypes = ReadonlyMap<string, NodeType>;
