/**
 * What a run's events add up to. Live or replayed, in one piece or many, the same events give the same story.
 * It is changed in place, so that a step costs the same however long the run has been.
 */
import type { Edge } from "@/graph/types";
import { asList, asObject, asText, isObject, type Json, type JsonObject } from "@/lib/json";

export interface RunEvent {
  type: string;
  seq: number;
  timestamp: string;
  nodeId?: string | null;
  path?: string | null;
  data: JsonObject;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  costUsd?: number | null;
}

export interface ToolCall {
  id: string;
  name: string;
  status: string;
  input?: Json;
  output?: Json;
}

/** One node at one path: one pass of a loop, or one item of a `foreach`. */
export interface Step {
  nodeId: string;
  path: string;
  status: string;
  attempt: number;
  text: string;
  tools: ToolCall[];
  log: string[];
  /** The errors of earlier attempts. */
  setbacks: JsonObject[];
  error?: JsonObject;
  /** Taken over from the run that this one retries or forks. */
  kept?: boolean;
  durationMs?: number;
  usage?: Usage;
}

const ENDINGS = ["completed", "failed", "cancelled"];
export const hasEnded = (status: string): boolean => ENDINGS.includes(status);
export const isOpen = ({ status }: Step): boolean => !hasEnded(status) && status !== "skipped";

/** Loops add `name[n]/` to a path; a bare `name/` is a sub-workflow, whose nodes are not on this canvas. */
export const isInChild = (path: string): boolean => /[^\]]\//.test(path);

export function addUsage(a: Usage | undefined, b: Usage | undefined): Usage | undefined {
  if (!a || !b) return a ?? b;
  const costUsd = a.costUsd == null && b.costUsd == null ? null : (a.costUsd ?? 0) + (b.costUsd ?? 0);
  return { inputTokens: a.inputTokens + b.inputTokens, outputTokens: a.outputTokens + b.outputTokens, costUsd };
}

export class Story {
  seq = 0;
  ended = false;
  sketched = false;
  /** Goes up with each event that changes the run's own record: its status, questions or files. */
  turns = 0;
  usage?: Usage;
  readonly steps: Step[] = [];
  /** The steps of each node on the canvas. */
  readonly byNode = new Map<string, Step[]>();
  private readonly byPath = new Map<string, Step>();
  private readonly portsTaken = new Map<string, Set<Json>>();

  /** Fills the story in from the run's records, once its events have expired. These do not say which ports were taken. */
  sketch(records: { nodeId: string; path: string; status: string; attempt: number; data: JsonObject }[]): void {
    for (const { nodeId, path, status, attempt, data } of records)
      this.settle(Object.assign(this.stepAt(path, nodeId), { attempt }), status, data);
    this.sketched = true;
    this.seq++;
    this.end();
  }

  took(edge: Edge): boolean {
    if (this.sketched)
      return [edge.source, edge.target].every((id) => this.byNode.get(id)?.some((step) => step.status !== "skipped"));
    return this.portsTaken.get(edge.source)?.has(edge.sourcePort ?? null) ?? false;
  }

  add(event: RunEvent): void {
    if (event.seq <= this.seq) return;
    this.seq = event.seq;
    const [subject, ...rest] = event.type.split(".");
    if (subject !== "node") this.turns++;
    if (subject === "run" && hasEnded(rest.join())) this.end();
    if (event.path && event.nodeId) this.tell(this.stepAt(event.path, event.nodeId), event);
  }

  private end(): void {
    this.ended = true;
    for (const step of this.steps) if (isOpen(step)) step.status = "cancelled";
  }

  private stepAt(path: string, nodeId: string): Step {
    const known = this.byPath.get(path);
    if (known) return known;
    const step: Step = { nodeId, path, status: "queued", attempt: 1, text: "", tools: [], log: [], setbacks: [] };
    this.byPath.set(path, step);
    this.steps.push(step);
    if (!isInChild(path) && !this.byNode.get(nodeId)?.push(step)) this.byNode.set(nodeId, [step]);
    return step;
  }

  private tell(step: Step, { type, data }: RunEvent): void {
    const attempt = Number(data.attempt ?? step.attempt);
    if (attempt < step.attempt) return;
    switch (type) {
      case "node.started":
        if (step.error) step.setbacks.push(step.error);
        Object.assign(step, { status: "running", attempt, text: "", tools: [], log: [], error: undefined });
        break;
      case "node.output.delta":
        step.text += asText(data.delta);
        break;
      case "node.progress":
        if (data.message ?? data.phase) step.log.push(asText(data.message ?? data.phase));
        break;
      case "node.tool.started":
        step.tools.push({ id: asText(data.toolCallId), name: asText(data.name), status: "running", input: data.input });
        break;
      case "node.tool.finished": {
        const call = step.tools.findLast((tool) => tool.id === data.toolCallId);
        if (call)
          Object.assign(call, {
            status: /error|fail/.test(asText(data.status)) ? "failed" : "completed",
            output: data.output,
          });
        break;
      }
      case "run.awaiting_input":
        step.status = "awaiting_input";
        break;
      case "run.resumed":
        if (step.status === "awaiting_input") step.status = "running";
        break;
      case "node.completed":
      case "node.failed":
      case "node.skipped":
      case "node.cancelled":
        this.settle(step, type.slice("node.".length), data);
    }
  }

  private settle(step: Step, status: string, data: JsonObject): void {
    const usage = isObject(data.usage) ? (data.usage as unknown as Usage) : undefined;
    step.status = data.willRetry ? "running" : status;
    step.error = status === "failed" ? asObject(data.error) : undefined;
    step.kept = data.kept === true;
    step.usage = addUsage(step.usage, usage);
    this.usage = addUsage(this.usage, usage);
    if (typeof data.durationMs === "number") step.durationMs = (step.durationMs ?? 0) + data.durationMs;
    if (isInChild(step.path)) return;
    const taken = this.portsTaken.get(step.nodeId) ?? new Set();
    for (const port of asList(data.ports)) taken.add(port);
    this.portsTaken.set(step.nodeId, taken);
  }
}
