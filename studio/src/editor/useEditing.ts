import { useMemo, useRef, useState } from "react";
import { useStore } from "zustand";
import type { CanvasHandle, Editing } from "@/canvas/model";
import { move, remove } from "@/graph/edit";
import { addNode, copy, outermost, paste, spotAfter, type Spot } from "@/graph/insert";
import { layOut } from "@/graph/layout";
import { CARD } from "@/graph/scene";
import type { Graph, NodeTypes, Point } from "@/graph/types";
import { edgesOf, nodesOf } from "@/graph/walk";
import { toastError } from "@/ui/toast";
import type { Draft } from "./draft";
import { useShortcuts, type Commands } from "./shortcuts";

/** Runs once the canvas has drawn the latest change. */
const afterDrawing = (task: () => void) => requestAnimationFrame(() => requestAnimationFrame(task));

/** The selection, and everything that the palette, the canvas and the keyboard can do to a draft. */
export function useEditing(draft: Draft, types: NodeTypes, editable: boolean) {
  const history = useStore(draft.history);
  const { graph } = history;
  const canvas = useRef<CanvasHandle>(null);
  const [selected, select] = useState<string[]>([]);
  const [offer, setOffer] = useState<{ spot: Spot; screen: Point }>();
  const change = editable ? history.change : () => undefined;

  const editing = useMemo<Editing | undefined>(() => {
    const { change } = draft.history.getState();
    const add = (type: string, spot: Spot) => {
      const [next, id] = addNode(draft.graph, types, type, spot);
      change(() => next);
      setOffer(undefined);
      select([id]);
      afterDrawing(() => canvas.current?.focus(id));
    };
    return editable ? { change, add, offer: (spot, screen) => setOffer({ spot, screen }) } : undefined;
  }, [draft, types, editable]);

  const show = (ids: string[]) => {
    select(ids);
    afterDrawing(() => canvas.current?.focus(ids[0]));
  };
  const insert = (text?: string) => {
    const [next, ids] = paste(graph, types, text ?? "");
    change(() => next);
    if (editable && ids.length) show(ids);
  };
  const commands: Commands = {
    undo: history.undo,
    redo: history.redo,
    save: () => draft.save().catch(toastError),
    selectAll: () => select(nodesOf(graph).map((node) => node.id)),
    deselect: () => show([]),
    remove: () => {
      if (selected.length) change((now) => remove(now, selected));
      show([]);
    },
    duplicate: () => insert(copy(graph, types, selected)),
    nudge: (by) => selected.length && change((now) => move(now, outermost(now, selected), by), "nudge"),
    copy: () => copy(graph, types, selected),
    paste: insert,
  };
  useShortcuts(commands);

  /** A click in the palette adds after the selected node, or else on a new workflow's only edge, or else in the middle. */
  const addFromPalette = (type: string) => {
    const [onlyEdge, another] = edgesOf(graph);
    const { x, y } = canvas.current?.center() ?? { x: 0, y: 0 };
    const after = selected.length === 1 ? spotAfter(graph, types, selected[0] ?? "") : undefined;
    const fallback =
      onlyEdge && !another ? { on: onlyEdge } : { at: { x: x - CARD.width / 2, y: y - CARD.header / 2 } };
    editing?.add(type, after ?? fallback);
  };
  const replace = (edit: (graph: Graph) => Graph) => {
    change(edit);
    afterDrawing(() => canvas.current?.fit());
  };
  const tidy = () => replace((now) => layOut(now, types));
  return {
    history,
    canvas,
    selected,
    select,
    show,
    change,
    replace,
    editing,
    commands,
    addFromPalette,
    tidy,
    offer,
    closeOffer: () => setOffer(undefined),
  };
}
