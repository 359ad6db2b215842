/** The part of a large scene that is drawn in full. A page cannot hold thousands of cards and stay quick. */
import { overlap, type Card, type Scene } from "./scene";
import type { Box } from "./types";

/** Cards and wires together. */
const MOST_IN_FULL = 300;
const MOST_SELECTED = 30;

export const isLarge = ({ cards, wires }: Scene): boolean => cards.size + wires.size > MOST_IN_FULL;

/** A card, and then the containers around it. */
export function lineage({ cards }: Scene, id?: string): Card[] {
  const found = [];
  for (let card = cards.get(id ?? ""); card; card = card.parentId === undefined ? undefined : cards.get(card.parentId))
    found.push(card);
  return found;
}

const SIDES = [
  (box: Box) => -box.x,
  (box: Box) => -box.y,
  (box: Box) => box.x + box.width,
  (box: Box) => box.y + box.height,
];

/** The few cards that take up the same box as all of them. */
const corners = (cards: Card[]): Card[] =>
  cards.length
    ? SIDES.map((side) => cards.reduce((best, card) => (side(card.box) > side(best.box) ? card : best)))
    : [];

/** Some cards, the wires among them, and what it takes to give their containers the right size. */
export function partWith(scene: Scene, keys: string[]): Scene {
  const ends = keys.flatMap((key) => {
    const edge = scene.wires.get(key)?.edge;
    return edge ? [edge.source, edge.target] : key;
  });
  const chosen = new Set(ends.flatMap((id) => lineage(scene, id)));
  const all = [...scene.cards.values()];
  for (const { node } of chosen)
    if (node.type === "foreach")
      for (const corner of corners(all.filter((card) => card.parentId === node.id))) chosen.add(corner);
  const cards = new Map(all.filter((card) => chosen.has(card)).map((card) => [card.node.id, card]));
  const wires = [...scene.wires].filter(([, { edge }]) => cards.has(edge.source) && cards.has(edge.target));
  return { cards, wires: new Map(wires) };
}

/** What is selected or `wanted`, and everything in view if that is little enough. */
export function partInUse(scene: Scene, view: Box, selected: string[], wanted: string[]): Scene {
  if (!isLarge(scene)) return scene;
  const handles =
    selected.length > MOST_SELECTED
      ? corners(selected.flatMap((id) => scene.cards.get(id) ?? [])).map((card) => card.node.id)
      : selected;
  const needed = [...handles, ...wanted];
  const inView = [...scene.cards.values()].filter((card) => overlap(card.box, view)).map((card) => card.node.id);
  const roomy = inView.length > MOST_IN_FULL ? undefined : partWith(scene, [...needed, ...inView]);
  return roomy && !isLarge(roomy) ? roomy : partWith(scene, needed);
}
