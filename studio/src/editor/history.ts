import { createStore } from "zustand";
import type { Graph } from "@/graph/types";

const DEPTH = 200;
const TYPING_PAUSE_MS = 1000;

export interface History {
  graph: Graph;
  past: Graph[];
  future: Graph[];
  /** Changes with the same `burst` that follow each other closely, as keystrokes do, are undone together. */
  change: (edit: (graph: Graph) => Graph, burst?: string) => void;
  undo: () => void;
  redo: () => void;
}

export function createHistory(initial: Graph) {
  let last: { burst?: string; at: number } = { at: 0 };
  return createStore<History>((set, get) => ({
    graph: initial,
    past: [],
    future: [],
    change(edit, burst) {
      const { graph, past } = get();
      const next = edit(graph);
      if (next === graph) return;
      const continues = burst !== undefined && burst === last.burst && Date.now() - last.at < TYPING_PAUSE_MS;
      last = { burst, at: Date.now() };
      set({ graph: next, past: continues ? past : [...past.slice(-DEPTH), graph], future: [] });
    },
    undo() {
      const { graph, past, future } = get();
      const previous = past.at(-1);
      last = { at: 0 };
      if (previous) set({ graph: previous, past: past.slice(0, -1), future: [graph, ...future] });
    },
    redo() {
      const { graph, past, future } = get();
      const [next, ...rest] = future;
      last = { at: 0 };
      if (next) set({ graph: next, past: [...past, graph], future: rest });
    },
  }));
}
