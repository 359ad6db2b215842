/** A draft being edited. It outlives its screen, so that changes which could not be saved yet are not lost by leaving. */
import { createStore } from "zustand";
import { api, ApiError, isPassing } from "@/api/client";
import { graphOf, type Workflow } from "@/api/types";
import { placed } from "@/graph/layout";
import type { Graph, NodeTypes } from "@/graph/types";
import { stringify } from "@/lib/json";
import { createHistory } from "./history";

const SAVE_AFTER_MS = 700;
const RETRY_AFTER_MS = 4000;

export interface Saving {
  state: "saved" | "saving" | "failed" | "conflict";
  error?: unknown;
}

export class Draft {
  readonly id: string;
  readonly history;
  readonly saving = createStore<Saving>(() => ({ state: "saved" }));
  revision: number;
  private saved: Graph;
  /** What was sent without any answer, and so may have been saved. */
  private unanswered = new Set<Graph>();
  private timer?: ReturnType<typeof setTimeout>;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    workflow: Workflow,
    private types: NodeTypes,
  ) {
    this.id = workflow.id;
    this.revision = workflow.draftRevision;
    // Positions that were only worked out are no change: looking at a graph saves nothing.
    this.saved = placed(graphOf(workflow), types);
    this.history = createHistory(this.saved);
    this.history.subscribe(() => {
      if (this.saving.getState().state === "conflict" || !this.hasChanges) return;
      this.saving.setState({ state: "saving" });
      this.saveIn(SAVE_AFTER_MS);
    });
  }

  get graph(): Graph {
    return this.history.getState().graph;
  }

  get hasChanges(): boolean {
    return this.graph !== this.saved || this.unanswered.size > 0;
  }

  /** Resolves once the server holds the graph as it now stands. */
  save(): Promise<void> {
    clearTimeout(this.timer);
    const turn = this.queue.then(() => this.write());
    this.queue = turn.catch(() => undefined);
    return turn;
  }

  /** Takes the server's draft in place of this one. Undo still leads back. */
  adopt(workflow: Workflow): void {
    this.revision = workflow.draftRevision;
    this.saved = placed(graphOf(workflow), this.types);
    this.unanswered.clear();
    this.history.getState().change(() => this.saved);
    this.saving.setState({ state: "saved" }, true);
  }

  private saveIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => undefined), ms);
  }

  private async write(): Promise<void> {
    const { graph } = this;
    try {
      if (this.unanswered.size) await this.recover();
      if (graph !== this.saved) {
        const body = { expectedRevision: this.revision, graph: { ...graph } };
        this.revision = (await api("put", "/api/workflows/{}/draft", { ids: [this.id], body })).draftRevision;
      }
      this.saved = graph;
      this.saving.setState({ state: this.hasChanges ? "saving" : "saved" }, true);
      if (this.hasChanges) this.saveIn(SAVE_AFTER_MS);
    } catch (error) {
      const conflict = error instanceof ApiError && error.code === "WORKFLOW_DRAFT_CONFLICT";
      this.saving.setState({ state: conflict ? "conflict" : "failed", error });
      if (isPassing(error)) {
        this.unanswered.add(graph);
        this.saveIn(RETRY_AFTER_MS);
      }
      throw error;
    }
  }

  /** A save whose answer was lost must not look like someone else's. */
  private async recover(): Promise<void> {
    const workflow = await api("get", "/api/workflows/{}", { ids: [this.id] });
    const held = stringify(workflow.graph);
    const ours = [...this.unanswered].find((graph) => stringify(graph) === held);
    if (ours) [this.saved, this.revision] = [ours, workflow.draftRevision];
    this.unanswered.clear();
  }
}

const drafts = new Map<string, Draft>();

export function openDraft(workflow: Workflow, types: NodeTypes): Draft {
  const open = drafts.get(workflow.id);
  const draft =
    open && (open.hasChanges || open.revision >= workflow.draftRevision) ? open : new Draft(workflow, types);
  drafts.set(workflow.id, draft);
  return draft;
}

export const saveDraft = async (workflowId: string): Promise<void> => drafts.get(workflowId)?.save();

/** The workflow's graph, with any changes made here. */
export function currentGraph(workflow: Workflow): Graph {
  const open = drafts.get(workflow.id);
  return open && (open.hasChanges || open.revision > workflow.draftRevision) ? open.graph : graphOf(workflow);
}

addEventListener("beforeunload", (event) => {
  for (const draft of drafts.values())
    if (draft.hasChanges) {
      draft.save().catch(() => undefined);
      event.preventDefault();
    }
});
