/** A large scene in plain shapes, painted beneath the few cards that FlowGram draws of it. */
import { lineage } from "@/graph/part";
import { MAIN } from "@/graph/ports";
import { CARD, around, detourCorners, overlap, portOffset, type Card, type Scene, type Wire } from "@/graph/scene";
import type { Box, Point } from "@/graph/types";
import { isContainer } from "@/graph/walk";
import { groupBy } from "@/lib/lists";
import { hueOf, nodeTitle } from "./appearance";
import type { CanvasState, WireState } from "./model";

/** From this zoom on, a title can be read. */
const LEGIBLE = 0.3;
/** Ports stick out of their cards. */
const PORT_REACH = 12;
const WIRE_REACH_PX = 5;
/** Painted on each side of the view, so that a short pan paints nothing. */
const SPARE_PX = 160;
const WIRE_COLOURS: Partial<Record<WireState, string>> = {
  active: "--green",
  added: "--green",
  flowing: "--blue",
  removed: "--red",
};

export interface View extends Box {
  zoom: number;
}

type Pen = CanvasRenderingContext2D;
type Locate = (card: Card) => Box;

const spotOf = (point: Point, reach = 0): Box => ({
  x: point.x - reach,
  y: point.y - reach,
  width: 2 * reach,
  height: 2 * reach,
});

/** A wire's two ends, with its corners between them if it takes a detour. */
function course({ cards }: Scene, wire: Wire, locate: Locate): Point[] {
  const [source, target] = [cards.get(wire.edge.source), cards.get(wire.edge.target)];
  if (!source || !target) return [];
  const [a, b] = [locate(source), locate(target)];
  const from = { x: a.x + a.width, y: a.y + portOffset(source.ports, wire.edge.sourcePort ?? MAIN) };
  const to = { x: b.x, y: b.y + CARD.header / 2 };
  return wire.drop === undefined ? [from, to] : [from, ...detourCorners(from, to, wire), to];
}

const passes = (points: Point[], box: Box) => overlap(around(points.map((point) => spotOf(point, 1))), box);

function trace(pen: Pen, [from, ...rest]: Point[]): void {
  const to = rest.at(-1);
  if (!from || !to) return;
  const middle = (from.x + to.x) / 2;
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  if (rest.length === 1) pen.bezierCurveTo(middle, from.y, middle, to.y, to.x, to.y);
  else for (const { x, y } of rest) pen.lineTo(x, y);
}

export class Sketch {
  readonly element = Object.assign(document.createElement("canvas"), { className: "sketch" });
  private readonly pen = this.element.getContext("2d") as Pen;
  private readonly swatch = this.element.appendChild(document.createElement("span"));
  private readonly colours = new Map<string, string>();
  private painted?: View;

  /** The id of the card or the key of the wire at a point. */
  keyAt(scene: Scene, point: Point, zoom: number): string | undefined {
    const card = [...scene.cards.values()].findLast(({ box }) => overlap(box, spotOf(point, PORT_REACH)));
    if (card && !isContainer(card.node)) return card.node.id;
    const { pen } = this;
    const reach = WIRE_REACH_PX / zoom;
    pen.resetTransform();
    pen.lineWidth = 2 * reach;
    for (const [key, wire] of scene.wires) {
      const points = course(scene, wire, ({ box }) => box);
      if (!passes(points, spotOf(point, reach))) continue;
      trace(pen, points);
      if (pen.isPointInStroke(point.x, point.y)) return key;
    }
    return card?.node.id;
  }

  /** Leaves out the wires of `inFull`. `dragged` is how far the selection has been moved by a drag that is not over. */
  paint(state: CanvasState, inFull: Scene, shown: View, dragged?: Point): void {
    const { element, pen } = this;
    const { zoom } = shown;
    const spare = SPARE_PX / zoom;
    const view = {
      zoom,
      x: shown.x - spare,
      y: shown.y - spare,
      width: shown.width + 2 * spare,
      height: shown.height + 2 * spare,
    };
    const scale = zoom * devicePixelRatio;
    const [width, height] = [Math.round(view.width * scale), Math.round(view.height * scale)];
    if (element.width !== width || element.height !== height) Object.assign(element, { width, height });
    Object.assign(element.style, { width: `${view.width * zoom}px`, height: `${view.height * zoom}px` });
    this.painted = view;
    this.slideTo(shown);
    pen.reset();
    pen.setTransform(scale, 0, 0, scale, -view.x * scale, -view.y * scale);
    const selected = new Set(state.selected);
    const locate: Locate = ({ node, box }) =>
      dragged && lineage(state.scene, node.id).some((card) => selected.has(card.node.id))
        ? { ...box, x: box.x + dragged.x, y: box.y + dragged.y }
        : box;
    this.paintWires(state, inFull, view, locate);
    const inView = [...state.scene.cards.values()].filter((card) => overlap(locate(card), view));
    this.paintCards(state, inView, view.zoom, selected, locate);
  }

  /** Moves what is painted, and says whether that fills the view. */
  slideTo({ x, y, width, height, zoom }: View): boolean {
    const { painted } = this;
    if (painted?.zoom !== zoom) return false;
    const [left, top] = [painted.x - x, painted.y - y];
    this.element.style.translate = `${Math.round(left * zoom)}px ${Math.round(top * zoom)}px`;
    return left <= 0 && top <= 0 && left + painted.width >= width && top + painted.height >= height;
  }

  /** A colour of the style sheets, as an element with these `data-` attributes has it. */
  private colour(variable: string, data: Record<string, string | undefined> = {}): string {
    const key = JSON.stringify([document.documentElement.dataset.theme, variable, data]);
    if (!this.colours.has(key)) {
      Object.assign(this.swatch.dataset, { status: "", change: "", hue: "" }, data);
      this.colours.set(key, getComputedStyle(this.swatch).getPropertyValue(variable));
    }
    return this.colours.get(key) ?? "";
  }

  private paintWires({ scene, wireState }: CanvasState, inFull: Scene, view: View, locate: Locate): void {
    const { pen } = this;
    // A line of no more than a pixel is far quicker to paint.
    pen.lineWidth = Math.max(1.6, 0.5 / view.zoom);
    const wires = [...scene.wires].flatMap(([key, wire]) => (inFull.wires.has(key) ? [] : wire));
    const lookOf = (wire: Wire) => (wire.closesLoop ? "loop" : (wireState?.(wire.edge) ?? "idle"));
    for (const [look, alike] of groupBy(wires, lookOf)) {
      pen.strokeStyle = this.colour(look === "loop" ? "--amber" : (WIRE_COLOURS[look as WireState] ?? "--wire"));
      pen.globalAlpha = look === "pruned" ? 0.5 : 1;
      for (const wire of alike) {
        const points = course(scene, wire, locate);
        if (!passes(points, view)) continue;
        trace(pen, points);
        pen.stroke();
      }
    }
    pen.globalAlpha = 1;
  }

  private paintCards(state: CanvasState, cards: Card[], zoom: number, selected: Set<string>, locate: Locate): void {
    const { pen } = this;
    const ringOf = ({ node }: Card) => {
      const { status, change, problem } = state.marks?.get(node.id) ?? {};
      if (selected.has(node.id)) return this.colour("--accent");
      if (change ?? status) return this.colour("--tone", { status, change });
      return problem ? this.colour("--amber") : plainRing;
    };
    const [plainRing, surface] = [this.colour("--line-strong"), this.colour("--surface")];
    const ring = Math.max(1, 0.75 / zoom);
    for (const card of cards) {
      const { x, y, width, height } = locate(card);
      pen.fillStyle = ringOf(card);
      if (isContainer(card.node)) {
        Object.assign(pen, { strokeStyle: pen.fillStyle, lineWidth: ring });
        pen.strokeRect(x, y, width, height);
      } else this.fill(zoom, x - ring, y - ring, width + 2 * ring, height + 2 * ring);
      pen.fillStyle = surface;
      this.fill(zoom, x, y, width, isContainer(card.node) ? CARD.header : height);
    }
    pen.globalAlpha = 0.3;
    for (const [hue, alike] of groupBy(cards, ({ node }) => hueOf(node.type))) {
      pen.fillStyle = this.colour("--tone", { hue });
      for (const { x, y } of alike.map(locate)) this.fill(zoom, x + 12, y + 14, 32, 32);
    }
    if (zoom < LEGIBLE) return;
    Object.assign(pen, { globalAlpha: 1, fillStyle: this.colour("--text"), font: `600 14px ${this.colour("--sans")}` });
    for (const card of cards) {
      const { x, y } = locate(card);
      pen.fillText(nodeTitle(card.node, state.types).slice(0, 24), x + 54, y + 27, CARD.width - 66);
    }
  }

  /** Corners are rounded only where that can be seen. */
  private fill(zoom: number, ...box: [x: number, y: number, width: number, height: number]): void {
    const { pen } = this;
    if (zoom < LEGIBLE) return pen.fillRect(...box);
    pen.beginPath();
    pen.roundRect(...box, 12);
    pen.fill();
  }
}
