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
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type DragEvent,
  type KeyboardEvent,
  type ReactNode,
  type Ref,
} from "react";
import { placed } from "@/graph/layout";
import { CARD, sceneOf } from "@/graph/scene";
import { t } from "@/i18n";
import { Controls, MINIMAP_STYLE } from "./Controls";
import { Detour } from "./Detour";
import { NODE_REGISTRIES, draw, markSelected, outlineOf, paintWires, setReadonly, wireOf } from "./drawing";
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
      createMinimapPlugin({ disableLayer: true, canvasStyle: MINIMAP_STYLE }),
    ],
    onInit: (context) => {
      watchGestures(context, current);
      // FlowGram rewrites a style sheet for the cursor in every frame of a pan. An inert element takes its place.
      Object.assign(context.playground.getLayer(PlaygroundLayer) ?? {}, {
        cursorStyle: document.createElement("template"),
      });
    },
  };
}

function Surface({ ref, minimap = true, tools }: Pick<Props, "ref" | "minimap" | "tools">) {
  const context = useClientContext();
  const { scene, wireState, selected, onSelect, editing } = useCanvas();
  const element = useRef<HTMLDivElement>(null);
  const drawn = useRef<string>(undefined);
  const { config } = context.playground;

  useEffect(() => {
    // Typing in a form changes the graph at every key, and seldom its drawing.
    const outline = outlineOf(scene);
    if (outline !== drawn.current) draw(context, scene);
    if (drawn.current === undefined) fit(context, scene);
    drawn.current = outline;
  }, [context, scene]);
  useEffect(() => paintWires(context, wireState), [context, scene, wireState]);
  useEffect(() => setReadonly(context, !editing), [context, editing]);
  useEffect(() => markSelected(context, selected), [context, scene, selected]);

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
  const choose = (event: KeyboardEvent) => {
    const id = (event.target as HTMLElement).dataset.node;
    if (id === undefined || (event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    onSelect?.(event.shiftKey ? [...new Set([...(selected ?? []), id])] : [id]);
    if (event.key === "Enter") requestAnimationFrame(() => document.querySelector<HTMLElement>(".panel")?.focus());
  };
  return (
    <div
      ref={element}
      className="canvas"
      role="application"
      aria-label={t("Canvas")}
      tabIndex={-1}
      data-readonly={!editing}
      onDragOver={(event) => editing && event.dataTransfer.types.includes(NODE_DRAG_TYPE) && event.preventDefault()}
      onDrop={drop}
      onPointerDown={({ currentTarget }) => {
        getSelection()?.removeAllRanges();
        if (!currentTarget.contains(document.activeElement)) currentTarget.focus();
      }}
      onKeyDownCapture={choose}
      onFocus={({ target }) => target.matches(":focus-visible") && show(target.dataset.node)}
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
  // oxlint-disable-next-line react/refs -- FlowGram reads it in its event handlers only
  const [flowgram] = useState(() => options(() => latest.current));
  return (
    <CanvasContext value={state}>
      <FreeLayoutEditorProvider {...flowgram}>
        <Surface ref={ref} minimap={minimap} tools={tools} />
      </FreeLayoutEditorProvider>
    </CanvasContext>
  );
}
