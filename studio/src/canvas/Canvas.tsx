import {
  EditorRenderer,
  FreeLayoutEditorProvider,
  PlaygroundLayer,
  useClientContext,
  WorkflowDragService,
  type FreeLayoutProps,
} from "@flowgram.ai/free-layout-editor";
import { createFreeLinesPlugin } from "@flowgram.ai/free-lines-plugin";
import { createFreeSnapPlugin } from "@flowgram.ai/free-snap-plugin";
import { createMinimapPlugin } from "@flowgram.ai/minimap-plugin";
import {
  useCallback,
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type DragEvent,
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
  type Ref,
} from "react";
import { usePreferences } from "@/app/preferences";
import { placed } from "@/graph/layout";
import { isLarge } from "@/graph/part";
import { CARD, sceneOf } from "@/graph/scene";
import { t } from "@/i18n";
import { Controls, MINIMAP_STYLE } from "./Controls";
import { Detour } from "./Detour";
import { NODE_REGISTRIES, paintWires, setReadonly, wireOf } from "./drawing";
import { lineGestures, watchGestures } from "./gestures";
import {
  CanvasContext,
  NODE_DRAG_TYPE,
  useCanvas,
  type CanvasHandle,
  type CanvasProps,
  type CanvasState,
} from "./model";
import { NodeCard } from "./NodeCard";
import { Stage } from "./Stage";
import { fit, reveal } from "./viewport";
import { WireLabel } from "./WireLabel";
import "./setStyle";
import "@flowgram.ai/free-layout-editor/index.css";
import "./canvas.css";

interface Props extends CanvasProps {
  ref?: Ref<CanvasHandle>;
  minimap?: boolean;
  /** More buttons for the toolbar. */
  tools?: ReactNode;
}

function options(current: () => CanvasState): FreeLayoutProps {
  const guide = "#2f9e77";
  return {
    ...lineGestures(current),
    initialData: { nodes: [], edges: [] },
    nodeRegistries: NODE_REGISTRIES,
    materials: { renderDefaultNode: NodeCard },
    background: false,
    playground: { ineractiveType: "MOUSE", autoResize: false },
    scroll: { disableScrollBar: true },
    setLineRenderType: (_context, line) =>
      wireOf(line)?.drop === undefined || line.isDrawing ? undefined : Detour.type,
    plugins: () => [
      createFreeLinesPlugin({ contributions: [Detour], renderInsideLine: WireLabel }),
      createFreeSnapPlugin({ edgeColor: guide, alignColor: guide, edgeLineWidth: 1, alignLineWidth: 1 }),
      createMinimapPlugin({ disableLayer: true, canvasStyle: MINIMAP_STYLE, inactiveThrottleTime: 150 }),
    ],
    onInit: (context) => {
      // FlowGram rewrites a style sheet for the cursor in every frame of a pan. An inert element takes its place.
      Object.assign(context.playground.getLayer(PlaygroundLayer) ?? {}, {
        cursorStyle: document.createElement("template"),
      });
    },
  };
}

const CLICK_SLACK_PX = 4;

type SurfaceProps = Pick<Props, "ref" | "minimap" | "tools"> & { current: () => CanvasState };

function Surface({ ref, minimap = true, tools, current }: SurfaceProps) {
  const context = useClientContext();
  const { scene, marks, wireState, selected, onSelect, editing } = useCanvas();
  const element = useRef<HTMLDivElement>(null);
  const pressed = useRef<{ key: string; x: number; y: number }>(undefined);
  const [stage] = useState(() => new Stage(context, current));
  const preferences = usePreferences();
  const { config } = context.playground;

  useEffect(() => fit(context, current().scene), [context, current]);
  useEffect(() => stage.start(), [stage]);
  useEffect(() => watchGestures(context, stage, current), [context, stage, current]);
  useEffect(() => stage.update(), [stage, scene, selected]);
  useEffect(() => stage.repaint(), [stage, marks, wireState, selected, preferences]);
  useEffect(() => paintWires(context, wireState), [context, wireState]);
  useEffect(() => setReadonly(context, !editing), [context, editing]);

  const show = (id?: string) => {
    const card = scene.cards.get(id ?? "");
    if (card) reveal(context, { ...card.box, width: CARD.width, height: CARD.header });
  };
  // When a panel opens, FlowGram would keep the middle in place and move every card from under the pointer.
  const onResize = useEffectEvent(() => {
    context.playground.resize(undefined, false);
    if (!context.get(WorkflowDragService).isDragging) show(selected?.[0]);
  });
  useEffect(() => {
    const observer = new ResizeObserver(() => onResize());
    observer.observe(context.playground.node);
    return () => observer.disconnect();
  }, [context]);
  useImperativeHandle(ref, () => ({
    fit: () => fit(context, scene),
    center: () => config.getViewport().center,
    focus: (id) => {
      show(id);
      element.current?.focus();
    },
  }));

  const drop = (event: DragEvent) => {
    const type = event.dataTransfer.getData(NODE_DRAG_TYPE);
    const { x, y } = config.getPosFromMouseEvent(event);
    if (type) editing?.add(type, { at: { x: x - CARD.width / 2, y: y - CARD.header / 2 }, over: { x, y } });
  };
  const pick = (key: string, adding: boolean) => onSelect?.(adding ? [...new Set([...(selected ?? []), key])] : [key]);
  const cardElement = (id: string) => element.current?.querySelector<HTMLElement>(`[data-node="${CSS.escape(id)}"]`);
  // The page holds the cards of a large graph in no order, and only some of them.
  const tabFrom = (id: string, event: KeyboardEvent) => {
    const ids = [...scene.cards.keys()];
    const next = ids[ids.indexOf(id) + (event.shiftKey ? -1 : 1)];
    if (next === undefined && event.shiftKey) return element.current?.focus();
    event.preventDefault();
    (next === undefined
      ? element.current?.querySelector<HTMLElement>(".canvas-tools button")
      : cardElement(next)
    )?.focus();
  };
  const onKey = (event: KeyboardEvent) => {
    const id = (event.target as HTMLElement).dataset.node;
    if (id === undefined) return;
    if (event.key === "Tab" && isLarge(scene)) tabFrom(id, event);
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    pick(id, event.shiftKey);
    if (event.key === "Enter") requestAnimationFrame(() => document.querySelector<HTMLElement>(".panel")?.focus());
  };
  // A tap, or a quick click, lands on the sketch before the card under it has been drawn in full.
  const notePress = (event: MouseEvent) => {
    const key = stage.keyAt(event.nativeEvent);
    const missed = key !== undefined && scene.cards.has(key) && !cardElement(key);
    pressed.current = missed ? { key, x: event.clientX, y: event.clientY } : undefined;
  };
  const endPress = ({ clientX, clientY, shiftKey }: MouseEvent) => {
    const press = pressed.current;
    if (press && Math.hypot(clientX - press.x, clientY - press.y) < CLICK_SLACK_PX) pick(press.key, shiftKey);
  };
  return (
    <div
      ref={element}
      className="canvas"
      role="application"
      aria-label={t("Canvas")}
      tabIndex={-1}
      data-readonly={!editing}
      data-sketched={isLarge(scene)}
      onDragOver={(event) => editing && event.dataTransfer.types.includes(NODE_DRAG_TYPE) && event.preventDefault()}
      onDrop={drop}
      onPointerDown={({ currentTarget }) => {
        getSelection()?.removeAllRanges();
        if (!currentTarget.contains(document.activeElement)) currentTarget.focus();
      }}
      onPointerDownCapture={notePress}
      onPointerUp={endPress}
      // After a tap come mouse events, at which FlowGram may clear the selection.
      onClick={endPress}
      onKeyDownCapture={onKey}
      onFocus={({ target }) => {
        if (target.matches(":focus-visible")) show(target.dataset.node);
        stage.focusOn(target.dataset.node);
      }}
    >
      <EditorRenderer />
      <Controls minimap={minimap} onFit={() => fit(context, scene)}>
        {tools}
      </Controls>
    </div>
  );
}

export function Canvas({ ref, minimap, tools, ...props }: Props) {
  const { graph, types } = props;
  const scene = useMemo(() => sceneOf(placed(graph, types), types), [graph, types]);
  const state = { ...props, scene };
  const latest = useRef(state);
  useLayoutEffect(() => void (latest.current = state));
  const current = useCallback(() => latest.current, []);
  // oxlint-disable-next-line react/refs -- FlowGram reads it in its event handlers only
  const [flowgram] = useState(() => options(current));
  return (
    <CanvasContext value={state}>
      <FreeLayoutEditorProvider {...flowgram}>
        <Surface ref={ref} minimap={minimap} tools={tools} current={current} />
      </FreeLayoutEditorProvider>
    </CanvasContext>
  );
}
