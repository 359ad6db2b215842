/** Brings FlowGram's entities in line with a scene, touching only what differs. */
import {
  TransformData,
  type WorkflowLineEntity,
  type WorkflowNodeEntity,
  type FreeLayoutPluginContext,
  type WorkflowPorts,
} from "@flowgram.ai/free-layout-editor";
import { MAIN } from "@/graph/ports";
import { CARD, padding, portOffset, type Card, type Scene, type Wire } from "@/graph/scene";
import type { Edge } from "@/graph/types";
import { isContainer } from "@/graph/walk";
import type { WireState } from "./model";

type Context = FreeLayoutPluginContext;

// Entities share one namespace with FlowGram's own, such as "root", and their ids end up in `url(#…)`.
const encode = (text: string) => text.replace(/[^a-z\d]/gi, (char) => `_${char.charCodeAt(0)}_`);
const decode = (text: string) => text.replace(/_(\d+)_/g, (_, code: string) => String.fromCharCode(Number(code)));
const nodeEntityId = (id: string) => `node-${encode(id)}`;
const lineEntityId = (key: string) => `edge-${encode(key)}`;
const portEntityId = (port: string): string => `port-${encode(port)}`;

/** The node id, edge key or port name that an entity's id stands for. */
export const keyOf = (entityId: string | number): string => decode(String(entityId).slice(5));

function entityOf(context: Context, key: string): WorkflowNodeEntity | WorkflowLineEntity | undefined {
  return context.document.getNode(nodeEntityId(key)) ?? context.document.linesManager.getLineById(lineEntityId(key));
}

export const wireOf = (line: WorkflowLineEntity): Wire | undefined => line.lineData as Wire | undefined;
const cardOf = (node: WorkflowNodeEntity): Card | undefined => drawn.get(node);

const drawn = new WeakMap<WorkflowNodeEntity, Card>();
const kindOf = (card: Card) => (isContainer(card.node) ? "container" : "card");

const CARD_META = { origin: { x: 0, y: 0 }, defaultPorts: [], autoResizeDisable: true };
export const NODE_REGISTRIES = [
  { type: "card", meta: CARD_META },
  {
    type: "container",
    meta: {
      ...CARD_META,
      isContainer: true,
      padding: ({ entity }: { entity: WorkflowNodeEntity }) =>
        entity.blocks.length ? padding(cardOf(entity)?.ports ?? []) : { top: 0, left: 0, right: 0, bottom: 0 },
    },
  },
];

function portsOf({ ports, hasInput }: Card): WorkflowPorts {
  const input = { type: "input", locationConfig: { left: 0, top: CARD.header / 2 } } as const;
  const output = (port: string) =>
    ({
      type: "output",
      portID: portEntityId(port),
      locationConfig: { right: 0, top: portOffset(ports, port) },
    }) as const;
  return [...(hasInput ? [input] : []), ...ports.map(output)];
}

const parentOf = (card: Card) => (card.parentId === undefined ? "root" : nodeEntityId(card.parentId));

function dropCards({ document }: Context, { cards }: Scene): void {
  for (const entity of document.getAllNodes()) {
    const card = cards.get(keyOf(entity.id));
    if (!card || kindOf(card) !== entity.flowNodeType || parentOf(card) !== entity.parent?.id) entity.dispose();
  }
}

function drawCards({ document }: Context, cards: Scene["cards"], chosen: Iterable<Card>): void {
  for (const card of chosen) {
    const base = cards.get(card.parentId ?? "")?.origin ?? { x: 0, y: 0 };
    const position = { x: card.origin.x - base.x, y: card.origin.y - base.y };
    const id = nodeEntityId(card.node.id);
    const entity =
      document.getNode(id) ??
      document.createWorkflowNode({ id, type: kindOf(card), meta: { position } }, false, parentOf(card));
    const before = drawn.get(entity);
    drawn.set(entity, card);
    const transform = entity.getData(TransformData);
    const size = { width: card.box.width, height: card.box.height };
    const resized = before?.box.width !== size.width || before.box.height !== size.height;
    if (resized || transform.position.x !== position.x || transform.position.y !== position.y) {
      entity.transform.size = size;
      transform.update({ position });
      entity.transform.localDirty = true;
      document.layout.updateAffectedTransform(entity);
    }
    if (
      before?.hasInput !== card.hasInput ||
      before.ports.join("\n") !== card.ports.join("\n") ||
      before.ports.length !== card.ports.length
    )
      entity.ports.updateAllPorts(portsOf(card));
  }
}

function drawWires({ document: { linesManager } }: Context, { wires }: Scene): void {
  for (const line of linesManager.getAllAvailableLines()) {
    const wire = wires.get(keyOf(line.id));
    if (!wire || wire.drop !== wireOf(line)?.drop || wire.closesLoop !== wireOf(line)?.closesLoop) line.dispose();
  }
  for (const [key, wire] of wires) {
    if (linesManager.getLineById(lineEntityId(key))) continue;
    const { source, sourcePort, target } = wire.edge;
    const ends = { from: nodeEntityId(source), fromPort: portEntityId(sourcePort ?? MAIN), to: nodeEntityId(target) };
    linesManager
      .createLine({ key: lineEntityId(key), ...ends, data: wire })
      ?.updateUIState({ shrink: 5, strokeWidth: 1.6, strokeWidthSelected: 2.4 });
  }
}

/** Makes many changes, and has FlowGram hear of them once. */
function atOnce(context: Context, change: () => void): void {
  const { entityManager } = context.playground;
  // Every port sets a timer for every line that comes or goes.
  const lineNews = context.document.linesManager["onAvailableLinesChangeEmitter"] as { fire: (news: unknown) => void };
  const { fire } = lineNews;
  let latest: unknown;
  lineNews.fire = (news) => (latest = news);
  entityManager.changeEntityLocked = true;
  change();
  entityManager.changeEntityLocked = false;
  lineNews.fire = fire;
  if (latest) lineNews.fire(latest);
  context.document.fireRender();
}

export function draw(context: Context, scene: Scene): void {
  atOnce(context, () => {
    dropCards(context, scene);
    drawCards(context, scene.cards, scene.cards.values());
    drawWires(context, scene);
  });
}

/** Draws those of the cards that are missing, and touches nothing else. */
export function addCards(context: Context, cards: Scene["cards"]): void {
  const missing = [...cards.values()].filter((card) => !entityOf(context, card.node.id));
  if (missing.length) atOnce(context, () => drawCards(context, cards, missing));
}

export function markSelected(context: Context, keys: string[] = []): void {
  const entities = keys.flatMap((key) => entityOf(context, key) ?? []);
  const now = context.selection.selection;
  if (entities.length !== now.length || entities.some((entity) => !now.includes(entity)))
    context.selection.selection = entities;
}

export function setReadonly({ playground }: Context, readonly: boolean): void {
  playground.config.readonly = readonly;
}

/** Styles read these attributes, so a run can light edges up without drawing them again. */
export function paintWires(context: Context, stateOf?: (edge: Edge) => WireState | undefined): void {
  for (const line of context.document.linesManager.getAllAvailableLines()) {
    const wire = wireOf(line);
    const state = (wire && stateOf?.(wire.edge)) ?? "idle";
    if (!wire || line.node.dataset.state === state) continue;
    Object.assign(line.node.dataset, { state, edge: `${wire.edge.source}>${wire.edge.target}`, loop: wire.closesLoop });
  }
}
