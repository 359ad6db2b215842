import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Check, Sparkles, Square } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { readEvents, send } from "@/api/client";
import { Canvas } from "@/canvas/Canvas";
import { layOut } from "@/graph/layout";
import type { Graph, NodeTypes } from "@/graph/types";
import { fromCatalog, t } from "@/i18n";
import { asList, asObject, asText, type JsonObject } from "@/lib/json";
import { Button, IconButton } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { TextArea } from "@/ui/inputs";
import { Empty, messageOf, Note } from "@/ui/States";
import { StatusIcon } from "@/ui/Status";
import { toast } from "@/ui/toast";

interface Candidate {
  title: string;
  rationale: string;
  graph: Graph;
}

interface Turn {
  message: string;
  status: "running" | "completed" | "failed" | "cancelled";
  milestones: string[];
  candidates: Candidate[];
  error?: string;
}

interface Talk {
  sessionId?: string;
  turns: Turn[];
}

/** By workflow, so that closing the planner to look at the draft does not end the talk. */
const talks = new Map<string, Talk>();

function Milestones({ turn: { milestones, status } }: { turn: Turn }) {
  return (
    <details className="milestones">
      <summary aria-live="polite">
        <StatusIcon status={status} />
        {milestones.at(-1) ?? t("Sending…")}
      </summary>
      <ol>
        {milestones.map((milestone, index) => (
          <li key={index}>{milestone}</li>
        ))}
      </ol>
    </details>
  );
}

function useTalk(workflowId: string, types: NodeTypes) {
  const [talk, setTalk] = useState<Talk>(() => talks.get(workflowId) ?? { turns: [] });
  const stop = useRef<AbortController>(undefined);
  useEffect(() => () => stop.current?.abort(), []);

  const ask = async (message: string) => {
    let { sessionId } = talk;
    let turn: Turn = { message, status: "running", milestones: [], candidates: [] };
    const update = (change: Partial<Turn>) => {
      turn = { ...turn, ...change };
      const next = { sessionId, turns: [...talk.turns, turn] };
      talks.set(workflowId, next);
      setTalk(next);
    };
    const hear = (type: string, data: JsonObject) => {
      if (type === "planning.failed")
        return update({ status: "failed", error: asText(asObject(data.error ?? data).message) });
      const stage = asText(data.stage) || type.replace("planning.", "");
      update({ milestones: [...turn.milestones, fromCatalog([`planning.${stage}`], asText(data.message) || stage)] });
      if (type !== "planning.completed") return;
      sessionId = asText(data.sessionId);
      const candidates = asList(data.candidates) as unknown as Candidate[];
      update({
        status: "completed",
        candidates: candidates.map((candidate) => ({ ...candidate, graph: layOut(candidate.graph, types) })),
      });
    };
    const { signal } = (stop.current = new AbortController());
    update({});
    try {
      await readEvents(
        await send("post", "/api/workflows/{}/planning-sessions/stream", {
          ids: [workflowId],
          body: { message, sessionId },
          signal,
        }),
        hear,
      );
      if (turn.status === "running")
        update({ status: "failed", error: t("The connection ended before the planner had finished. Ask again.") });
    } catch (error) {
      update(signal.aborted ? { status: "cancelled" } : { status: "failed", error: messageOf(error) });
    }
    return turn;
  };
  return { turns: talk.turns, ask, stop: () => stop.current?.abort() };
}

export function Planner({
  workflowId,
  types,
  onApply,
  onClose,
}: {
  workflowId: string;
  types: NodeTypes;
  onApply: (graph: Graph) => void;
  onClose: () => void;
}) {
  const { turns, ask, stop } = useTalk(workflowId, types);
  const [message, setMessage] = useState("");
  const [picked, pick] = useState<Candidate>();
  const shown = picked ?? turns.findLast((turn) => turn.candidates.length)?.candidates[0];
  const asking = useMutation({
    mutationFn: ask,
    onSuccess: (turn) => (turn.status === "completed" ? pick(undefined) : setMessage((typed) => typed || turn.message)),
  });
  const submit = () => {
    if (!message.trim() || asking.isPending) return;
    asking.mutate(message.trim());
    setMessage("");
  };
  const apply = ({ graph }: Candidate) => {
    onApply(graph);
    onClose();
    toast(t("The plan is now your draft. Undo brings the old one back."));
  };
  return (
    <Dialog size="full" title={t("Plan from a sentence")} onClose={onClose}>
      <div className="dialog-body planner">
        <div className="planner-talk">
          <div className="stack" ref={(list) => void (picked || list?.scrollTo(0, list.scrollHeight))}>
            {turns.length === 0 && (
              <p className="muted">
                {t(
                  "Say what the workflow should do. The planner picks agents for it and drafts a few ways of arranging them. You can then ask for changes.",
                )}
              </p>
            )}
            {turns.map((turn, index) => (
              <div key={index} className="stack tight">
                <p className="said plain-text">{turn.message}</p>
                <Milestones turn={turn} />
                {turn.error && <Note tone="error">{turn.error}</Note>}
                {turn.candidates.map((candidate, at) => (
                  <button
                    key={at}
                    type="button"
                    className="choice"
                    aria-pressed={candidate === shown}
                    onClick={() => pick(candidate)}
                  >
                    <span className="strong">{candidate.title}</span>
                    <span className="muted fine">{candidate.rationale}</span>
                  </button>
                ))}
              </div>
            ))}
          </div>
          <div className="row top">
            <TextArea
              rows={3}
              label={t("What should the workflow do?")}
              placeholder={
                turns.length
                  ? t("Ask for a change")
                  : t("For example: research a topic, write a report, and have it reviewed")
              }
              value={message}
              onChange={setMessage}
              onKeyDown={(event) => {
                if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
                event.preventDefault();
                submit();
              }}
            />
            {asking.isPending ? (
              <IconButton kind="plain" icon={Square} label={t("Stop")} onClick={stop} />
            ) : (
              <IconButton kind="primary" icon={ArrowUp} label={t("Send")} disabled={!message.trim()} onClick={submit} />
            )}
          </div>
        </div>
        <div className="planner-preview">
          {shown ? (
            <>
              <header className="row">
                <h3 className="grow ellipsis">{shown.title}</h3>
                <Button kind="primary" icon={Check} onClick={() => apply(shown)}>
                  {t("Use this plan")}
                </Button>
              </header>
              <Canvas
                key={turns.flatMap((turn) => turn.candidates).indexOf(shown)}
                graph={shown.graph}
                types={types}
                minimap={false}
              />
            </>
          ) : (
            <Empty icon={Sparkles} title={t("Drafts appear here")} />
          )}
        </div>
      </div>
    </Dialog>
  );
}
