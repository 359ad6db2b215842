/** Automatic layout: left to right by dagre, folded into rows so that a long chain still fits a screen. */
import dagre from "@dagrejs/dagre";
import { groupBy } from "@/lib/lists";
import { mapBodies, mapNodes } from "./edit";
import { MAIN } from "./ports";
import { CARD, GAP, around, cardsOf, positionOf, type Card } from "./scene";
import type { Body, Box, Edge, Graph, NodeTypes } from "./types";
import { backEdges, edgesOf, nodesOf, places } from "./walk";

const SHORTEST_ROW = 4 * (CARD.width + GAP.x);
const ROW_GAP = 96;

/**
 * dagre recurses once a node, and runs out of stack on a long chain. It also adds a node of its own wherever an edge
 * passes over a column.
 */
const MOST_FOR_DAGRE = 400;

/** Each node's distance from the start. Nodes on a cycle stay where they were first reached. */
function depthsOf(cards: Card[], edges: Edge[]): Map<string, number> {
  const outgoing = groupBy(edges, (edge) => edge.source);
  const waiting = groupBy(edges, (edge) => edge.target);
  const depths = new Map<string, number>();
  const ready = cards.map((card) => card.node.id).filter((id) => !waiting.has(id));
  for (const id of ready)
    for (const { target } of outgoing.get(id) ?? []) {
      depths.set(target, Math.max(depths.get(target) ?? 0, (depths.get(id) ?? 0) + 1));
      waiting.get(target)?.pop();
      if (waiting.get(target)?.length === 0) ready.push(target);
    }
  return depths;
}

/** Plain columns, for the largest graphs. */
function stack(cards: Card[], depths: Map<string, number>): Map<string, Box> {
  const columns = [...groupBy(cards, (card) => String(depths.get(card.node.id) ?? 0))].toSorted(
    ([a], [b]) => Number(a) - Number(b),
  );
  const boxes = new Map<string, Box>();
  let left = 0;
  for (const [, column] of columns) {
    const width = Math.max(...column.map((card) => card.box.width));
    let y = 0;
    for (const { node, box } of column) {
      boxes.set(node.id, { ...box, x: left + (width - box.width) / 2, y });
      y += box.height + GAP.y;
    }
    left += width + GAP.x;
  }
  return boxes;
}

function rank(cards: Card[], edges: Edge[]): Map<string, Box> {
  const graph = new dagre.graphlib.Graph();
  const ranker = cards.length > 200 ? "longest-path" : "network-simplex";
  graph.setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, edgesep: GAP.y, ranker });
  // Numbers stand in for ids, which could be names that every object has, such as "constructor".
  const numbers = new Map(cards.map((card, index) => [card.node.id, index]));
  cards.forEach(({ box }, index) => graph.setNode(`n${index}`, { width: box.width, height: box.height }));
  // A node with one source is kept next to it.
  const incoming = groupBy(edges, (edge) => edge.target);
  // dagre stacks a node's targets in the reverse order of their edges.
  const portRow = (edge: Edge) => cards[numbers.get(edge.source) ?? 0]?.ports.indexOf(edge.sourcePort ?? MAIN) ?? 0;
  for (const edge of edges.toSorted((a, b) => portRow(b) - portRow(a)))
    graph.setEdge(`n${numbers.get(edge.source)}`, `n${numbers.get(edge.target)}`, {
      weight: incoming.get(edge.target)?.length === 1 ? 2 : 1,
    });
  dagre.layout(graph);
  return new Map(
    cards.map(({ node, box }, index) => {
      const { x = 0, y = 0 } = graph.node(`n${index}`) as Partial<Box>;
      return [node.id, { ...box, x: x - box.width / 2, y: y - box.height / 2 }];
    }),
  );
}

function arrange(cards: Card[], edges: Edge[]): Map<string, Box> {
  const depths = depthsOf(cards, edges);
  const passedOver = ({ source, target }: Edge) =>
    Math.max(0, (depths.get(target) ?? 0) - (depths.get(source) ?? 0) - 1);
  const added = edges.reduce((sum, edge) => sum + passedOver(edge), 0);
  return cards.length > MOST_FOR_DAGRE || added > 2 * MOST_FOR_DAGRE ? stack(cards, depths) : rank(cards, edges);
}

/** dagre centres boxes on each other. Edges run straighter when their left sides and their heads line up. */
function straighten(boxes: Map<string, Box>, edges: Edge[]): Box[][] {
  const columns = [...groupBy(boxes.values(), (box) => String(Math.round(box.x + box.width / 2))).values()];
  const incoming = groupBy(edges, (edge) => edge.target);
  const sources = new Map(
    [...boxes].map(([id, box]) => [box, (incoming.get(id) ?? []).flatMap((edge) => boxes.get(edge.source) ?? [])]),
  );
  for (const column of columns) {
    const { x } = around(column);
    for (const box of column) box.x = x;
  }
  columns.sort((a, b) => around(a).x - around(b).x);
  columns.forEach((column, index) => {
    // Where an edge passes over this column, dagre has left it a way through, which must stay open.
    const { x } = around(column);
    if (columns[index + 1]?.some((box) => sources.get(box)?.some((source) => source.x < x))) return;
    let floor = -Infinity;
    for (const box of column.toSorted((a, b) => a.y - b.y)) {
      const heads = sources.get(box)?.map((source) => source.y) ?? [];
      box.y = Math.max(floor, heads.length ? Math.min(...heads) : box.y);
      floor = box.y + box.height + GAP.y;
    }
  });
  return columns;
}

/** Folds columns into rows. A row may end where at most two edges cross, none of them a cycle's. */
function fold(columns: Box[][], spans: { from: number; to: number; cost: number }[]): void {
  const crossing = (x: number) => spans.reduce((sum, span) => sum + (span.from < x && x <= span.to ? span.cost : 0), 0);
  const gather = (parts: Box[][], joins: (group: Box[], part: Box[]) => boolean) => {
    const groups: Box[][] = [];
    for (const part of parts) {
      const group = groups.at(-1);
      if (group && joins(group, part)) group.push(...part);
      else groups.push([...part]);
    }
    return groups;
  };
  const pieces = gather(columns, (_piece, column) => crossing(around(column).x) > 2);
  const whole = around(columns.flat());
  const fullRow = Math.max(
    SHORTEST_ROW,
    Math.sqrt(whole.width * (whole.height + ROW_GAP) * 1.5),
    ...pieces.map((piece) => around(piece).width),
  );
  let top = 0;
  for (const row of gather(
    pieces,
    (row, piece) =>
      around([...row, ...piece]).width <= fullRow || (piece === pieces.at(-1) && around(piece).width <= CARD.width),
  )) {
    const { x, y, height } = around(row);
    for (const box of row) Object.assign(box, { x: box.x - x, y: box.y - y + top });
    top += height + ROW_GAP;
  }
}

function layOutBody<B extends Body>(body: B, types: NodeTypes, keepPlaced: boolean): B {
  const stays = new Set(nodesOf(body).filter((node) => keepPlaced && positionOf(node)));
  if (stays.size === nodesOf(body).length) return body;
  const cards = [...cardsOf(body, types).values()].filter((card) => card.parentId === undefined);
  const loose = new Map(cards.filter((card) => !stays.has(card.node)).map((card) => [card.node.id, card]));
  if (loose.size === 0) return body;

  const back = backEdges(body);
  const edges = edgesOf(body).filter(
    ({ source, target }) => source !== target && loose.has(source) && loose.has(target),
  );
  const forward = edges.filter((edge) => !back.has(edge));
  const boxes = arrange([...loose.values()], forward);
  const columns = straighten(boxes, forward);
  const spans = edges.map((edge) => {
    const ends = [edge.source, edge.target].map((id) => boxes.get(id)?.x ?? 0);
    return { from: Math.min(...ends), to: Math.max(...ends), cost: back.has(edge) ? Infinity : 1 };
  });
  fold(columns, spans);

  const placed = stays.size ? around(cards.filter((card) => stays.has(card.node)).map((card) => card.box)) : undefined;
  const start = placed ? { x: placed.x, y: placed.y + placed.height + ROW_GAP } : { x: 0, y: 0 };
  return mapNodes(body, (node) => {
    const [card, box] = [loose.get(node.id), boxes.get(node.id)];
    if (!card || !box || stays.has(node)) return node;
    const x = Math.round(start.x + box.x + card.origin.x - card.box.x);
    return { ...node, position: { x, y: Math.round(start.y + box.y + card.origin.y - card.box.y) } };
  });
}

export const layOut = (graph: Graph, types: NodeTypes): Graph =>
  mapBodies(graph, (body) => layOutBody(body, types, false));

/** Gives a position to each node that has none, and moves no other. */
export function placed(graph: Graph, types: NodeTypes): Graph {
  if ([...places(graph).values()].every(({ node }) => positionOf(node))) return graph;
  return mapBodies(graph, (body) => layOutBody(body, types, true));
}
