/** What a canvas is given, and what it reports. The graph is the only record: FlowGram holds a drawing of it. */
import { createContext, useContext } from "react";
import type { Change } from "@/graph/diff";
import type { Spot } from "@/graph/insert";
import type { Scene } from "@/graph/scene";
import type { Edge, Graph, NodeTypes, Point } from "@/graph/types";

export interface Mark {
  status?: string;
  change?: Change;
  /** A few words under the card, such as its time and tokens. */
  caption?: string;
  problem?: string;
  problemCount?: number;
}

export type WireState = "active" | "flowing" | "pruned" | Change;

export interface Editing {
  change: (edit: (graph: Graph) => Graph) => void;
  add: (type: string, spot: Spot) => void;
  /** Asks which kind of node to add at a spot. `screen` is where to ask. */
  offer: (spot: Spot, screen: Point) => void;
}

export interface CanvasHandle {
  fit: () => void;
  focus: (id?: string) => void;
  center: () => Point;
}

export interface CanvasProps {
  graph: Graph;
  types: NodeTypes;
  marks?: ReadonlyMap<string, Mark>;
  wireState?: (edge: Edge) => WireState | undefined;
  /** Node ids and edge keys. */
  selected?: string[];
  onSelect?: (keys: string[]) => void;
  /** Without it, the canvas is read-only. */
  editing?: Editing;
}

export type CanvasState = CanvasProps & { scene: Scene };

export const CanvasContext = createContext<CanvasState | undefined>(undefined);

export function useCanvas(): CanvasState {
  const state = useContext(CanvasContext);
  if (!state) throw new Error("This belongs inside a canvas.");
  return state;
}

/** The drag data of an item from the palette. */
export const NODE_DRAG_TYPE = "application/x-deertrail-node";
