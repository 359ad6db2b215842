/** Bringing nodes into a graph: from the palette, from the clipboard, or from another body. */
import { isObject, parse, stringify, withKey, type JsonObject } from "@/lib/json";
import { freeName, freeNames } from "@/lib/lists";
import { append, connect, edgeBetween, mapBodies, mapEdges, move, reconnect, remove } from "./edit";
import { placed } from "./layout";
import { MAIN, declaredPorts } from "./ports";
import { rename } from "./rename";
import { CARD, GAP, around, cardsOf, overlap, padding, sceneOf, type Card, type Scene } from "./scene";
import type { Body, Edge, Graph, GraphNode, NodeTypes, Point } from "./types";
import { ancestors, backEdges, edgeKey, edgesOf, nodesOf, places, reach } from "./walk";

const STARTING_CONFIG: Record<string, JsonObject> = {
  output: { values: {} },
  transform: { values: {} },
  condition: { branches: [{ port: "yes", when: { left: "", op: "eq", right: "" } }] },
  http: { method: "GET", url: "" },
  code: { source: 'def main(inputs):\n    return {"result": inputs}\n' },
  agent: { agentId: "assistant", promptTemplate: "" },
  skill: { mode: "agent_skill" },
  merge: { strategy: "all" },
  human_input: { prompt: "", actions: ["approve", "reject"] },
  loop: { maxIterations: 3 },
  foreach: { items: "", body: { nodes: [], edges: [] } },
  document: { name: "report.docx", format: "docx", content: "" },
};

export const blankGraph = (): Graph => ({
  nodes: [
    { id: "start", type: "start", position: { x: 0, y: 0 } },
    { id: "output", type: "output", config: { values: {} }, position: { x: 2 * (CARD.width + GAP.x), y: 0 } },
  ],
  edges: [{ source: "start", target: "output" }],
});

export const fitsInBody = (type: string): boolean => type !== "start" && type !== "output";

/** Where a new node goes. */
export interface Spot {
  at?: Point;
  /** The pointer, which picks the container. */
  over?: Point;
  /** The port that leads to it. */
  from?: { source: string; port: string };
  /** The edge that it splits. */
  on?: Edge;
}

/** The innermost container under a point, leaving out one node and what it holds. */
export function containerAt(scene: Scene, point: Point, except?: string): Card | undefined {
  const hidden = new Set([except]);
  let found: Card | undefined;
  for (const card of scene.cards.values()) {
    if (card.node.id === except || (card.parentId && hidden.has(card.parentId))) hidden.add(card.node.id);
    else if (card.node.type === "foreach" && overlap(card.box, { ...point, width: 0, height: 0 })) found = card;
  }
  return found;
}

function positionIn(scene: Scene, parent: Card | undefined, at: Point): Point {
  if (!parent) return { x: Math.round(at.x), y: Math.round(at.y) };
  const { left, top } = padding(parent.ports);
  const isFirst = ![...scene.cards.values()].some((card) => card.parentId === parent.node.id);
  return isFirst
    ? { x: left, y: top }
    : { x: Math.round(at.x - parent.origin.x), y: Math.round(at.y - parent.origin.y) };
}

/** The spot after a node: its first free port, or else the one edge that leaves it. */
export function spotAfter(graph: Graph, types: NodeTypes, id: string): Spot | undefined {
  const place = places(graph).get(id);
  const ports = place ? declaredPorts(place.node, types).filter((port) => port !== "continue") : [];
  if (!place || ports[0] === undefined) return undefined;
  const back = backEdges(place.body);
  const outgoing = edgesOf(place.body).filter((edge) => edge.source === id && !back.has(edge));
  const free = ports.find((port) => !outgoing.some((edge) => (edge.sourcePort ?? MAIN) === port));
  if (free === undefined && outgoing.length === 1) return { on: outgoing[0] };
  return { from: { source: id, port: free ?? ports[0] } };
}

/** Moves what follows a new node to the right until it is clear, or else moves the node itself down. */
function makeRoom(graph: Graph, types: NodeTypes, id: string): Graph {
  const [cards, body] = [cardsOf(graph, types), places(graph).get(id)?.body];
  const added = cards.get(id);
  if (!added || !body) return graph;
  const after = reach(body, id, "downstream");
  const others = [...cards.values()].filter((card) => card !== added && card.parentId === added.parentId);
  const room = { ...added.box, width: added.box.width + GAP.x - 1 };
  const inTheWay = others.filter((card) => after.has(card.node.id) && overlap(card.box, room));
  const push = Math.max(0, ...inTheWay.map((card) => room.x + room.width + 1 - card.box.x));
  const pushed = others.filter((card) => after.has(card.node.id) && card.box.x + card.box.width > room.x);
  for (const { node, box } of others.toSorted((a, b) => a.box.y - b.box.y))
    if (!after.has(node.id) && overlap(box, { ...room, width: added.box.width })) room.y = box.y + box.height + GAP.y;
  const lowered = move(graph, [id], { x: 0, y: room.y - added.box.y });
  return move(
    lowered,
    pushed.map((card) => card.node.id),
    { x: push, y: 0 },
  );
}

/** A container that has grown over its neighbours pushes them right and down, and so on outwards. */
function pushAside(graph: Graph, types: NodeTypes, before: Scene, containerId?: string): Graph {
  const cards = cardsOf(graph, types);
  const [old, grown] = [before.cards.get(containerId ?? "")?.box, cards.get(containerId ?? "")];
  if (!old || !grown) return graph;
  const neighbours = [...cards.values()].filter((card) => card !== grown && card.parentId === grown.parentId);
  const room = { ...grown.box, width: grown.box.width + GAP.x - 1, height: grown.box.height + GAP.y - 1 };
  const push = (now: Graph, side: Card[], by: Point) =>
    side.some((card) => overlap(card.box, room))
      ? move(
          now,
          side.map((card) => card.node.id),
          by,
        )
      : now;
  const right = neighbours.filter(
    ({ box }) => box.x >= old.x + old.width && box.y < old.y + old.height && box.y + box.height > old.y,
  );
  const below = neighbours.filter(({ box }) => box.y >= old.y + old.height);
  const widened = push(graph, right, { x: grown.box.x + grown.box.width - old.x - old.width, y: 0 });
  return pushAside(
    push(widened, below, { x: 0, y: grown.box.y + grown.box.height - old.y - old.height }),
    types,
    before,
    grown.parentId,
  );
}

export function addNode(graph: Graph, types: NodeTypes, type: string, spot: Spot): [Graph, string] {
  const scene = sceneOf(graph, types);
  const source = scene.cards.get(spot.on?.source ?? spot.from?.source ?? "");
  const at = spot.at ?? (source ? { x: source.box.x + source.box.width + GAP.x, y: source.box.y } : { x: 0, y: 0 });
  const under = source ? scene.cards.get(source.parentId ?? "") : spot.over && containerAt(scene, spot.over);
  const parent = fitsInBody(type) ? under : undefined;
  const id = freeName(type, scene.cards.keys());
  const node: GraphNode = { id, type, config: STARTING_CONFIG[type] ?? {}, position: positionIn(scene, parent, at) };

  let next = append(graph, parent?.node.id, { nodes: [node] });
  const onward = declaredPorts(node, types).find((port) => port !== "continue");
  if (spot.on) {
    const { source, sourcePort, target } = spot.on;
    if (onward !== undefined) next = reconnect(next, edgeKey(spot.on), edgeBetween(id, onward, target));
    next = connect(next, edgeBetween(source, sourcePort ?? MAIN, id));
  } else if (spot.from) next = connect(next, edgeBetween(spot.from.source, spot.from.port, id));
  return [pushAside(makeRoom(next, types, id), types, scene, parent?.node.id), id];
}

/** Moves a node into a container, or out to the top. Its edges cannot cross, and are dropped. */
export function rehome(graph: Graph, types: NodeTypes, id: string, parentId: string | undefined, at?: Point): Graph {
  const scene = sceneOf(graph, types);
  const card = scene.cards.get(id);
  if (!card || card.parentId === parentId || (parentId && !fitsInBody(card.node.type))) return graph;
  const parent = scene.cards.get(parentId ?? "");
  const position = positionIn(scene, parent, at ?? parent?.box ?? card.origin);
  const moved = append(remove(graph, [id]), parentId, { nodes: [{ ...card.node, position }] });
  return pushAside(makeRoom(moved, types, id), types, scene, parentId);
}

/** The chosen nodes, less those that a chosen container already brings along. */
export function outermost(graph: Graph, ids: string[]): string[] {
  const chosen = new Set(ids);
  return ids.filter((id) => {
    const place = places(graph).get(id);
    return place && !ancestors(place).some(({ node }) => chosen.has(node.id));
  });
}

/** The chosen nodes and the edges among them, as a graph. */
export function copy(graph: Graph, types: NodeTypes, ids: string[]): string | undefined {
  const scene = sceneOf(graph, types);
  const chosen = new Set(outermost(graph, ids));
  const nodes = [...scene.cards.values()].flatMap(({ node, origin }) =>
    chosen.has(node.id) ? [{ ...node, position: origin }] : [],
  );
  const edges = [...scene.wires.values()]
    .map((wire) => wire.edge)
    .filter((edge) => chosen.has(edge.source) && chosen.has(edge.target));
  return nodes.length ? stringify({ nodes, edges }, 2) : undefined;
}

function readBody(text: string): Body | undefined {
  try {
    const value: unknown = parse(text);
    return isObject(value)
      ? { nodes: nodesOf(value as unknown as Body), edges: edgesOf(value as unknown as Body) }
      : undefined;
  } catch {
    return undefined;
  }
}

/** Adds the nodes of a copied graph under ids that are free, and returns those ids. Other text changes nothing. */
export function paste(graph: Graph, types: NodeTypes, text: string): [Graph, string[]] {
  const copied = readBody(text);
  if (!copied?.nodes.length) return [graph, []];
  const names = new Map<string, string>();
  const nextFree = freeNames([...places(graph).keys(), ...places(copied).keys()]);
  for (const id of places(copied).keys()) if (places(graph).has(id)) names.set(id, nextFree(id.replace(/_\d+$/, "")));
  const added = mapBodies(placed(rename(copied, names), types), (body) =>
    mapEdges(body, (edge) => withKey(edge, "id", undefined)),
  );

  const ids = nodesOf(added).map((node) => node.id);
  const whole = around([...cardsOf(added, types).values()].map((card) => card.box));
  const room = { ...whole };
  for (const { box } of [...cardsOf(graph, types).values()].toSorted((a, b) => a.box.y - b.box.y))
    if (overlap(box, room)) room.y = box.y + box.height + GAP.y;
  return [move(append(graph, undefined, added), ids, { x: 0, y: room.y - whole.y }), ids];
}
