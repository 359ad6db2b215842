/** Keeps FlowGram drawing a scene: all of a small one, and of a large one the part in use, over a sketch of the whole. */
import { Rectangle, WorkflowDragService, type FreeLayoutPluginContext } from "@flowgram.ai/free-layout-editor";
import { FlowMinimapService } from "@flowgram.ai/minimap-plugin";
import { isLarge, partInUse, partWith } from "@/graph/part";
import { haveSameShapes, type Card, type Scene } from "@/graph/scene";
import type { Point } from "@/graph/types";
import { addCards, draw, markSelected, paintWires } from "./drawing";
import type { CanvasState } from "./model";
import { Sketch, type View } from "./Sketch";

const SETTLE_MS = 120;
const NOTHING: Scene = { cards: new Map(), wires: new Map() };

export class Stage {
  private readonly sketch = new Sketch();
  private scene = NOTHING;
  private part = NOTHING;
  private pointed?: string;
  private focused?: string;
  private buttonHeld = false;
  private dragged?: Point;
  private frame?: number;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(
    private context: FreeLayoutPluginContext,
    private current: () => CanvasState,
  ) {}

  /** Returns the way to stop. */
  start(): () => void {
    const { playground } = this.context;
    const stop = new AbortController();
    playground.node.prepend(this.sketch.element);
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const)
      addEventListener(type, (event) => this.followPointer(event), { signal: stop.signal, capture: true });
    let lastView = "";
    const listeners = [
      playground.config.onConfigChanged(() => {
        const { scrollX, scrollY, zoom, width, height } = playground.config.config;
        const view = [scrollX, scrollY, zoom, width, height].join();
        if (view !== lastView) this.settleSoon();
        lastView = view;
      }),
      this.context.get(WorkflowDragService).onNodesDrag((event) => {
        const [start, now] = [event.startPositions[0], event.type === "onDragging" && event.positions[0]];
        this.dragged = start && now ? { x: now.x - start.x, y: now.y - start.y } : undefined;
        this.repaint();
      }),
    ];
    this.feedMinimap();
    return () => {
      stop.abort();
      for (const listener of listeners) listener.dispose();
      clearTimeout(this.timer);
      cancelAnimationFrame(this.frame ?? 0);
      this.frame = undefined;
    };
  }

  /** Whether a card or a wire is only in the sketch. */
  isSketched(key: string): boolean {
    const has = (scene: Scene) => scene.cards.has(key) || scene.wires.has(key);
    return has(this.scene) && !has(this.part);
  }

  /** The card or wire of a large scene that the pointer is on, unless a button lies over it. */
  keyAt(event: MouseEvent): string | undefined {
    const { target } = event;
    const { config, node } = this.context.playground;
    const { scene } = this.current();
    const isOnSketch = target instanceof Element && node.contains(target) && !target.closest(".wire-label");
    if (!isLarge(scene) || !isOnSketch) return undefined;
    return this.sketch.keyAt(scene, config.getPosFromMouseEvent(event), config.config.zoom);
  }

  /** Keeps a card and those beside it in the graph's order within reach of the keyboard. */
  focusOn(id?: string): void {
    this.focused = id;
    if (id !== undefined && isLarge(this.current().scene)) this.update();
  }

  /** `moved` says that FlowGram has shifted cards by itself. */
  update(moved = false): void {
    const { context, part: before } = this;
    const { scene, selected = [], wireState } = this.current();
    const pointed = this.pointed === undefined ? [] : [this.pointed];
    if (this.buttonHeld && !moved && scene === this.scene && isLarge(scene)) {
      // A gesture holds on to FlowGram's entities, so cards may come, but nothing may go or move.
      const { cards } = partWith(scene, pointed);
      addCards(context, cards);
      this.part = { cards: new Map([...before.cards, ...cards]), wires: before.wires };
    } else {
      this.part = partInUse(scene, this.view(), selected, [...pointed, ...this.tabStops(scene)]);
      if (moved || !haveSameShapes(before, this.part)) draw(context, this.part);
    }
    const reshaped = scene !== this.scene && !haveSameShapes(scene, this.scene);
    if (reshaped) context.get(FlowMinimapService).render();
    if (reshaped || this.isSketchStale(scene, before)) this.repaint();
    this.scene = scene;
    paintWires(context, wireState);
    markSelected(context, selected);
  }

  repaint(): void {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      const state = this.current();
      if (isLarge(state.scene)) this.sketch.paint(state, this.part, this.view(), this.dragged);
    });
  }

  /** The sketch has the titles of the cards, and the wires, that FlowGram does not draw. */
  private isSketchStale({ cards }: Scene, before: Scene): boolean {
    const retitled = ([id, { node }]: [string, Card]) =>
      !this.part.cards.has(id) && node.name !== this.scene.cards.get(id)?.node.name;
    return [...before.wires.keys()].join() !== [...this.part.wires.keys()].join() || [...cards].some(retitled);
  }

  private view(): View {
    const { config, node } = this.context.playground;
    const { scrollX, scrollY, zoom } = config.config;
    const [width, height] = [node.clientWidth / zoom, node.clientHeight / zoom];
    return { x: Math.round(scrollX) / zoom, y: Math.round(scrollY) / zoom, width, height, zoom };
  }

  private tabStops({ cards }: Scene): string[] {
    const ids = [...cards.keys()];
    const at = ids.indexOf(this.focused ?? "");
    return [0, ids.length - 1, ...(at < 0 ? [] : [at - 1, at, at + 1])].flatMap((index) => ids[index] ?? []);
  }

  /** Cards are drawn in full once the view has come to rest. */
  private settleSoon(): void {
    if (!isLarge(this.current().scene)) return;
    if (!this.sketch.slideTo(this.view())) this.repaint();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.update(), SETTLE_MS);
  }

  private followPointer(event: PointerEvent): void {
    const wasHeld = this.buttonHeld;
    this.buttonHeld = event.buttons > 0;
    if (!isLarge(this.current().scene)) return;
    if (wasHeld && !this.buttonHeld) return this.settleSoon();
    if (wasHeld && !this.context.document.linesManager.isDrawing) return;
    const key = this.keyAt(event);
    if (key === undefined || key === this.pointed) return;
    this.pointed = key;
    if (this.isSketched(key)) this.update();
  }

  /** The minimap would show only the cards that FlowGram has. */
  private feedMinimap(): void {
    const minimap = this.context.get(FlowMinimapService);
    const outlines = () =>
      [...this.current().scene.cards.values()]
        .filter((card) => card.parentId === undefined)
        .map(({ box }) => ({ bounds: new Rectangle(box.x, box.y, box.width, box.height) }));
    Object.defineProperty(minimap, "transformVisibles", { get: outlines, configurable: true });
  }
}
