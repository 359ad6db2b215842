import {
  Rectangle,
  type LinePoint,
  type WorkflowLineEntity,
  type WorkflowLineRenderContribution,
} from "@flowgram.ai/free-layout-editor";
import { around, detourCorners } from "@/graph/scene";
import type { Point } from "@/graph/types";
import { wireOf } from "./drawing";

const RADIUS = 10;
/** FlowGram draws each line in a box with this margin. */
const MARGIN = 12;

const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);
const clamp = (value: number, a: number, b: number) => Math.min(Math.max(value, Math.min(a, b)), Math.max(a, b));

function toward(from: Point, to: Point): string {
  const share = Math.min(0.5, RADIUS / (distance(from, to) || 1));
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}

/** An edge that runs right to left. FlowGram's own curve would pass behind the cards; this goes round them. */
export class Detour implements WorkflowLineRenderContribution {
  static type = "detour";
  path = "";
  bounds = Rectangle.EMPTY;
  center = { x: 0, y: 0, labelX: 0, labelY: 0 };
  private corners: Point[] = [];

  constructor(public entity: WorkflowLineEntity) {}

  update({ fromPos: from, toPos: to }: { fromPos: LinePoint; toPos: LinePoint }): void {
    const turns = detourCorners(from, to, wireOf(this.entity));
    const [, right = from, left = to] = turns;
    this.corners = [from, ...turns, { x: to.x - this.entity.uiState.shrink, y: to.y }];
    const box = around(this.corners.map(({ x, y }) => ({ x, y, width: 0, height: 0 })));
    const local = ({ x, y }: Point) => ({ x: x - box.x + MARGIN, y: y - box.y + MARGIN });
    const middle = { x: (left.x + right.x) / 2, y: left.y };

    this.bounds = new Rectangle(box.x, box.y, box.width, box.height);
    this.center = { ...middle, labelX: local(middle).x, labelY: local(middle).y };
    this.path = this.corners
      .map(local)
      .map((point, index, points) => {
        const [before, after] = [points[index - 1], points[index + 1]];
        if (!before || !after) return `${before ? "L" : "M"}${point.x} ${point.y}`;
        return `L${toward(point, before)} Q${point.x} ${point.y} ${toward(point, after)}`;
      })
      .join(" ");
  }

  calcDistance(point: Point): number {
    const toSegment = (a: Point, b: Point = a) =>
      distance(point, { x: clamp(point.x, a.x, b.x), y: clamp(point.y, a.y, b.y) });
    return Math.min(...this.corners.map((corner, index) => toSegment(corner, this.corners[index + 1])));
  }
}
