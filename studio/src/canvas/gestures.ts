/** Turns what FlowGram sees of the mouse into edits of the graph. FlowGram itself is allowed to change nothing. */
import {
  EditorStateConfigEntity,
  SelectorBoxConfigEntity,
  TransformData,
  WorkflowDragService,
  WorkflowSelectService,
  type FreeLayoutPluginContext,
  type FreeLayoutProps,
  type NodesDragEvent,
  type WorkflowPortEntity,
} from "@flowgram.ai/free-layout-editor";
import { canConnect, connect, edgeBetween, move, reconnect, remove } from "@/graph/edit";
import { containerAt, outermost, rehome } from "@/graph/insert";
import { isLarge } from "@/graph/part";
import { CARD, overlap } from "@/graph/scene";
import { keyOf } from "./drawing";
import type { CanvasState } from "./model";
import type { Stage } from "./Stage";

const edgeOf = (from: WorkflowPortEntity, to: WorkflowPortEntity) =>
  edgeBetween(keyOf(from.node.id), keyOf(from.portID), keyOf(to.node.id));

export function lineGestures(current: () => CanvasState): FreeLayoutProps {
  return {
    twoWayConnection: true,
    canDeleteNode: () => false,
    canDeleteLine: () => false,
    // Silent calls ask while a line is dragged; the last call would have FlowGram add the line itself.
    canAddLine: (_context, from, to, _lines, silent) => !!silent && canConnect(current().graph, edgeOf(from, to)),
    onDragLineEnd: async (context, { fromPort, toPort, originLine, line, mousePos, event }) => {
      const { editing, graph } = current();
      if (!editing || !line) return;
      if (fromPort && toPort) {
        const edge = edgeOf(fromPort, toPort);
        if (!canConnect(originLine ? remove(graph, [keyOf(originLine.id)]) : graph, edge)) return;
        editing.change((now) => (originLine ? reconnect(now, keyOf(originLine.id), edge) : connect(now, edge)));
      } else if (fromPort && !originLine && context.playground.config.getViewport().contains(mousePos.x, mousePos.y)) {
        const from = { source: keyOf(fromPort.node.id), port: keyOf(fromPort.portID) };
        editing.offer(
          { from, at: { x: mousePos.x, y: mousePos.y - CARD.header / 2 } },
          { x: event.clientX, y: event.clientY },
        );
      }
    },
  };
}

function dropNodes(
  context: FreeLayoutPluginContext,
  stage: Stage,
  current: () => CanvasState,
  { nodes, startPositions, dragEvent }: NodesDragEvent,
): void {
  const { editing, graph, scene, types, selected = [] } = current();
  const [first, start] = [nodes[0], startPositions[0]];
  if (!editing || !first || !start) return;
  const end = first.getData(TransformData).position;
  const by = { x: end.x - start.x, y: end.y - start.y };
  const sketched = selected.filter((key) => stage.isSketched(key));
  const ids = outermost(graph, [...nodes.map((node) => keyOf(node.id)), ...sketched]);
  const card = ids.length === 1 ? scene.cards.get(ids[0] ?? "") : undefined;
  const into = card && containerAt(scene, context.playground.config.getPosFromMouseEvent(dragEvent), card.node.id);
  if (by.x || by.y)
    editing.change((now) => {
      const moved = move(now, ids, by);
      if (!card || !into || (card.parentId && into.parentId !== card.parentId)) return moved;
      return rehome(moved, types, card.node.id, into.node.id, { x: card.origin.x + by.x, y: card.origin.y + by.y });
    });
  // After a drag, FlowGram shifts a container's origin; this puts it back.
  requestAnimationFrame(() => context.document.disposed || stage.update(true));
}

const countDifferences = (a: string[], b: string[]) => 2 * new Set([...a, ...b]).size - a.length - b.length;

/** Returns the way to stop. */
export function watchGestures(context: FreeLayoutPluginContext, stage: Stage, current: () => CanvasState): () => void {
  const { entityManager, config } = context.playground;
  const selection = context.get(WorkflowSelectService);
  const area = entityManager.getEntity<SelectorBoxConfigEntity>(SelectorBoxConfigEntity, true);
  const keyboard = entityManager.getEntity<EditorStateConfigEntity>(EditorStateConfigEntity);
  // FlowGram would find only the cards that it has.
  const isPickingFromSketch = () => area?.isMoving && isLarge(current().scene);
  const listeners = [
    selection.onSelectionChanged(() => {
      // While a scene is being drawn, entities come and go, and that is no choice of the user's.
      if (entityManager.changeEntityLocked || isPickingFromSketch()) return;
      const keys = selection.selection.filter((entity) => !entity.disposed).map((entity) => keyOf(entity.id));
      const { onSelect, selected = [] } = current();
      const inFull = selected.filter((key) => !stage.isSketched(key));
      if (keys.join() === inFull.join()) return;
      // Shift adds or takes away one card. Any other change replaces the selection, with its sketched part.
      const toggled = keyboard?.isPressingShift && countDifferences(keys, inFull) <= 1;
      onSelect?.(toggled ? [...selected.filter((key) => stage.isSketched(key)), ...keys] : keys);
    }),
    area?.onConfigChanged(() => {
      if (!isPickingFromSketch()) return;
      const { graph, scene, onSelect } = current();
      const box = area.toRectangle(config.finalScale);
      const touched = [...scene.cards].flatMap(([id, card]) => (overlap(card.box, box) ? id : []));
      onSelect?.(outermost(graph, touched));
    }),
    context
      .get(WorkflowDragService)
      .onNodesDrag((event) => event.type === "onDragEnd" && dropNodes(context, stage, current, event)),
  ];
  return () => listeners.forEach((listener) => listener?.dispose());
}
