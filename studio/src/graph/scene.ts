/** What the canvas draws: a view worked out from the graph, and never written back to it. */
import { groupBy } from "@/lib/lists";
import { MAIN, drawnPorts } from "./ports";
import type { Body, Box, Edge, Graph, GraphNode, NodeTypes, Point } from "./types";
import { backEdges, bodyOf, edgeKey, edgesOf, isContainer, nodesOf } from "./walk";

export const CARD = { width: 224, header: 60, portRow: 24 };
export const GAP = { x: 56, y: 44 };
const EMPTY_BODY = { width: CARD.width, height: CARD.header };
const LANE_MARGIN = 24;
const STUB = 22;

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
  let [x, y, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const box of boxes) {
    x = Math.min(x, box.x);
    y = Math.min(y, box.y);
    right = Math.max(right, box.x + box.width);
    bottom = Math.max(bottom, box.y + box.height);
  }
  return { x, y, width: right - x, height: bottom - y };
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

/** Where a wire that runs right to left turns. */
export function detourCorners(from: Point, to: Point, wire?: Wire): Point[] {
  const stub = wire?.closesLoop ? STUB + 8 : STUB;
  const [right, left, lane] = [from.x + stub, to.x - stub, from.y + (wire?.drop ?? 0)];
  return [
    { x: right, y: from.y },
    { x: right, y: lane },
    { x: left, y: lane },
    { x: left, y: to.y },
  ];
}

function clearLane(source: Box, target: Box, topFirst: Card[], closesLoop: boolean): number {
  const bottoms = [source.y + source.height, target.y + target.height];
  // Loops keep close to their cards, so that an edge to the next row passes below them.
  const margin = closesLoop ? LANE_MARGIN : 2 * LANE_MARGIN;
  const [left, right] = [target.x, source.x + source.width];
  let y = (closesLoop ? Math.max(...bottoms) : Math.min(...bottoms)) + margin;
  for (const { box } of topFirst) {
    if (box.y > y) break;
    const bottom = box.y + box.height;
    if (bottom > y - margin + 1 && box.x < right && left < box.x + box.width) y = bottom + margin;
  }
  return y;
}

/** Every card by its node's id, containers before what they hold. */
export function cardsOf(graph: Graph, types: NodeTypes): Map<string, Card> {
  const all = new Map<string, Card>();
  const targets = new Set<string>();

  const draw = (body: Body, parent?: Card): Card[] => {
    const outgoing = groupBy(edgesOf(body), (edge) => edge.source);
    for (const edge of edgesOf(body)) targets.add(edge.target);
    const cards: Card[] = [];
    for (const node of nodesOf(body)) {
      if (all.has(node.id)) continue;
      const { x, y } = positionOf(node) ?? { x: 0, y: 0 };
      const origin = { x: x + (parent?.origin.x ?? 0), y: y + (parent?.origin.y ?? 0) };
      const ports = drawnPorts(node, types, outgoing.get(node.id));
      const box = { ...origin, width: CARD.width, height: headHeight(ports) };
      const hasInput = node.type !== "start" || targets.has(node.id);
      const card = { node, parentId: parent?.node.id, ports, hasInput, origin, box };
      all.set(node.id, card);
      if (isContainer(node)) card.box = containerBox(origin, ports, draw(bodyOf(node), card));
      cards.push(card);
    }
    return cards;
  };
  draw(graph);
  return all;
}

export function sceneOf(graph: Graph, types: NodeTypes): Scene {
  const scene: Scene = { cards: cardsOf(graph, types), wires: new Map() };
  const cards = [...scene.cards.values()];
  const topFirst = groupBy(
    cards.toSorted((a, b) => a.box.y - b.box.y),
    (card) => card.parentId ?? "",
  );
  const inner = cards.flatMap(({ node }): [string, Body][] => (isContainer(node) ? [[node.id, bodyOf(node)]] : []));
  for (const [parentId, body] of [...inner, ["", graph] as const]) {
    const siblings = topFirst.get(parentId) ?? [];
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

function alike<T>(a: Map<string, T>, b: Map<string, T>, same: (a: T, b: T) => boolean): boolean {
  if (a.size !== b.size) return false;
  for (const [key, one] of a) {
    const other = b.get(key);
    if (other === undefined || !same(one, other)) return false;
  }
  return true;
}

const samePlace = (a: Point, b: Point) => a.x === b.x && a.y === b.y;
const sameCard = (a: Card, b: Card) =>
  a.node.type === b.node.type &&
  a.parentId === b.parentId &&
  a.hasInput === b.hasInput &&
  samePlace(a.origin, b.origin) &&
  samePlace(a.box, b.box) &&
  a.box.width === b.box.width &&
  a.box.height === b.box.height &&
  a.ports.length === b.ports.length &&
  a.ports.every((port, index) => port === b.ports[index]);
const sameWire = (a: Wire, b: Wire) => a.drop === b.drop && a.closesLoop === b.closesLoop;

/** Typing in a form changes the graph at every key, and seldom its shapes. */
export const haveSameShapes = (a: Scene, b: Scene): boolean =>
  alike(a.cards, b.cards, sameCard) && alike(a.wires, b.wires, sameWire);
