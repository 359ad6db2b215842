/** What the canvas draws: a view worked out from the graph, and never written back to it. */
import { groupBy } from "@/lib/lists";
import { MAIN, drawnPorts } from "./ports";
import type { Body, Box, Edge, Graph, GraphNode, NodeTypes, Point } from "./types";
import { backEdges, bodyOf, edgeKey, edgesOf, isContainer, nodesOf } from "./walk";

export const CARD = { width: 224, header: 60, portRow: 24 };
export const GAP = { x: 56, y: 44 };
const EMPTY_BODY = { width: CARD.width, height: CARD.header };
const LANE_MARGIN = 24;

export interface Card {
  node: GraphNode;
  parentId?: string;
  ports: string[];
  hasInput: boolean;
  /** Where the node's position lies on the canvas. A container's box follows its contents, and may start elsewhere. */
  origin: Point;
  box: Box;
}

export interface Wire {
  edge: Edge;
  closesLoop: boolean;
  /** For an edge that runs right to left: how far below its source's port it finds a way clear of the cards. */
  drop?: number;
}

export interface Scene {
  cards: Map<string, Card>;
  wires: Map<string, Wire>;
}

export const namedPorts = (ports: string[]): string[] => ports.filter((port) => port !== MAIN);

function headHeight(ports: string[]): number {
  const rows = namedPorts(ports).length;
  return CARD.header + (rows ? rows * CARD.portRow + 6 : 0);
}

export const portOffset = (ports: string[], port: string): number =>
  port === MAIN ? CARD.header / 2 : CARD.header + (namedPorts(ports).indexOf(port) + 0.5) * CARD.portRow;

export const padding = (ports: string[]) => ({ top: headHeight(ports) + 20, left: 32, right: 32, bottom: 40 });

export function around(boxes: Box[]): Box {
  const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  return { x, y, width: right - x, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

export const overlap = (a: Box, b: Box): boolean =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

export function positionOf({ position }: GraphNode): Point | undefined {
  return Number.isFinite(position?.x) && Number.isFinite(position?.y) ? (position ?? undefined) : undefined;
}

function containerBox(origin: Point, ports: string[], contents: Card[]): Box {
  const { top, left, right, bottom } = padding(ports);
  const empty = { x: origin.x + left, y: origin.y + top, ...EMPTY_BODY };
  const { x, y, width, height } = contents.length ? around(contents.map((card) => card.box)) : empty;
  return { x: x - left, y: y - top, width: width + left + right, height: height + top + bottom };
}

function clearLane(source: Box, target: Box, siblings: Card[], closesLoop: boolean): number {
  const bottoms = [source.y + source.height, target.y + target.height];
  // Loops keep close to their cards, so that an edge to the next row passes below them.
  const margin = closesLoop ? LANE_MARGIN : 2 * LANE_MARGIN;
  const lane = { x: target.x, width: source.x + source.width - target.x, height: margin };
  let y = (closesLoop ? Math.max(...bottoms) : Math.min(...bottoms)) + margin;
  for (const { box } of siblings.toSorted((a, b) => a.box.y - b.box.y))
    if (overlap(box, { ...lane, y: y - margin + 1 })) y = box.y + box.height + margin;
  return y;
}

export function sceneOf(graph: Graph, types: NodeTypes): Scene {
  const scene: Scene = { cards: new Map(), wires: new Map() };
  const targets = new Set<string>();
  const pending: [Body, Card[]][] = [];

  const draw = (body: Body, parent?: Card): Card[] => {
    const outgoing = groupBy(edgesOf(body), (edge) => edge.source);
    for (const edge of edgesOf(body)) targets.add(edge.target);
    const cards: Card[] = [];
    for (const node of nodesOf(body)) {
      if (scene.cards.has(node.id)) continue;
      const { x, y } = positionOf(node) ?? { x: 0, y: 0 };
      const origin = { x: x + (parent?.origin.x ?? 0), y: y + (parent?.origin.y ?? 0) };
      const ports = drawnPorts(node, types, outgoing.get(node.id));
      const box = { ...origin, width: CARD.width, height: headHeight(ports) };
      const hasInput = node.type !== "start" || targets.has(node.id);
      const card = { node, parentId: parent?.node.id, ports, hasInput, origin, box };
      scene.cards.set(node.id, card);
      if (isContainer(node)) card.box = containerBox(origin, ports, draw(bodyOf(node), card));
      cards.push(card);
    }
    pending.push([body, cards]);
    return cards;
  };
  draw(graph);

  for (const [body, siblings] of pending) {
    const back = backEdges(body);
    for (const edge of edgesOf(body)) {
      const [source, target] = [scene.cards.get(edge.source), scene.cards.get(edge.target)];
      const port = edge.sourcePort ?? MAIN;
      if (!source?.ports.includes(port) || !target?.hasInput) continue;
      const wire: Wire = { edge, closesLoop: back.has(edge) };
      if (target.box.x < source.box.x + source.box.width - GAP.x) {
        const lane = clearLane(source.box, target.box, siblings, wire.closesLoop);
        wire.drop = lane - source.box.y - portOffset(source.ports, port);
      }
      scene.wires.set(edgeKey(edge), wire);
    }
  }
  return scene;
}
