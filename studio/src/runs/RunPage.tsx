import { useMutation, useQuery } from "@tanstack/react-query";
import { Play, RotateCcw, Square, StepForward, WifiOff } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { refresh, useVersion, type Catalog } from "@/api/queries";
import { can, graphOf, type Run, type Workflow } from "@/api/types";
import { tellHost } from "@/app/embedding";
import { useMe } from "@/app/session";
import { WithWorkflow, WorkflowFrame } from "@/app/WorkflowFrame";
import { NodeIcon, nodeTitle } from "@/canvas/appearance";
import { Canvas } from "@/canvas/Canvas";
import type { CanvasHandle } from "@/canvas/model";
import { currentGraph, saveDraft } from "@/editor/draft";
import type { Edge, Graph } from "@/graph/types";
import { places } from "@/graph/walk";
import { t } from "@/i18n";
import { useSettled } from "@/lib/hooks";
import { asObject } from "@/lib/json";
import { Button } from "@/ui/Button";
import { Panel } from "@/ui/Panel";
import { Await, ErrorNote, Note } from "@/ui/States";
import { StatusBadge } from "@/ui/Status";
import { ForkDialog } from "./ForkDialog";
import { foremost, marksOf, wireStateOf } from "./marks";
import { RunDialog } from "./RunDialog";
import { RunOverview } from "./RunOverview";
import { PassPicker, StepDetails } from "./StepDetails";
import { hasEnded, isInChild, type Step } from "./story";
import { Timeline } from "./Timeline";
import { useStory, type Following } from "./useStory";

interface Props {
  run: Run;
  workflow: Workflow;
  catalog: Catalog;
  following: Following;
}

function Actions({ run, workflow }: Props) {
  const [, navigate] = useLocation();
  const [starting, setStarting] = useState(false);
  const me = useMe();
  const ids = [run.id];
  const maySteer = can(workflow, "run") && (me.admin || me.id === run.userId || me.id === workflow.ownerId);
  const cancel = useMutation({
    mutationFn: () => api("post", "/api/workflows/runs/{}/cancel", { ids }),
    onSuccess: () => refresh("run", "inbox"),
  });
  const retry = useMutation({
    mutationFn: () => api("post", "/api/workflows/runs/{}/retry", { ids }),
    onSuccess: ({ id }) => navigate(`/runs/${id}`),
  });
  const mayStart =
    can(workflow, "run") && workflow.status !== "archived" && (workflow.latestVersionId || can(workflow, "edit"));
  return (
    <>
      {maySteer && !hasEnded(run.status) && (
        <Button
          icon={Square}
          busy={cancel.isPending || run.status === "cancel_requested"}
          onClick={() => cancel.mutate()}
        >
          {t("Cancel the run")}
        </Button>
      )}
      {mayStart && hasEnded(run.status) && (
        <Button icon={Play} onClick={() => setStarting(true)}>
          {t("Run again")}
        </Button>
      )}
      {maySteer && run.status === "failed" && (
        <Button
          kind="primary"
          icon={RotateCcw}
          busy={retry.isPending}
          title={t("Keeps every finished step, and goes on from the failure.")}
          onClick={() => retry.mutate()}
        >
          {t("Retry")}
        </Button>
      )}
      {starting && (
        <RunDialog
          workflow={workflow}
          draft={{ graph: currentGraph(workflow), save: () => saveDraft(workflow.id) }}
          prefer={run.versionNumber ? "published" : "draft"}
          inputs={asObject(run.inputs)}
          onClose={() => setStarting(false)}
        />
      )}
    </>
  );
}

function Watch({
  run,
  workflow,
  graph,
  catalog: { types },
  following: { story, seq, reconnecting, error },
}: Props & { graph: Graph }) {
  const canvas = useRef<CanvasHandle>(null);
  const [chosen, choose] = useState<{ nodeId?: string; step?: Step }>({});
  const [forking, setForking] = useState(false);
  const picture = useMemo(() => {
    const marks = seq ? marksOf(story) : new Map();
    return { marks, wireState: (edge: Edge) => wireStateOf(story, marks, edge) };
  }, [story, seq]);
  const selected = useMemo(() => (chosen.nodeId ? [chosen.nodeId] : []), [chosen.nodeId]);
  const offline = useSettled(reconnecting, 1000);

  const place = places(graph).get(chosen.nodeId ?? "");
  const passes = story.byNode.get(chosen.nodeId ?? "") ?? [];
  const step = chosen.step ?? foremost(passes);
  const pick = (step: Step) => {
    choose({ nodeId: isInChild(step.path) ? undefined : step.nodeId, step });
    canvas.current?.focus(isInChild(step.path) ? undefined : step.nodeId);
  };
  const timeline = (steps: Step[]) => <Timeline steps={steps} graph={graph} types={types} onPick={pick} />;
  const inside =
    step && place?.node.type === "subworkflow"
      ? story.steps.filter((other) => other.path.startsWith(`${step.path}/`))
      : [];
  const title = place ? nodeTitle(place.node, types) : (step?.path ?? "");
  const mayFork =
    place && step && hasEnded(run.status) && can(workflow, "run") && can(workflow, "view_sensitive_output");
  return (
    <div className="workspace">
      <Canvas
        ref={canvas}
        graph={graph}
        types={types}
        {...picture}
        selected={selected}
        onSelect={([key]) => choose({ nodeId: key })}
      />
      {place || step ? (
        <Panel
          title={title}
          icon={place && <NodeIcon type={place.node.type} />}
          onClose={() => choose({})}
          footer={
            mayFork && (
              <Button icon={StepForward} onClick={() => setForking(true)}>
                {t("Run again from here")}
              </Button>
            )
          }
        >
          {step && passes.length > 1 && <PassPicker steps={passes} step={step} onPick={pick} />}
          {step ? (
            <StepDetails key={step.path} run={run} step={step} />
          ) : (
            <p className="muted">
              {story.ended ? t("The run ended before this node.") : t("The run has not reached this node yet.")}
            </p>
          )}
          {inside.length > 0 && timeline(inside)}
        </Panel>
      ) : (
        <Panel
          title={t("This run")}
          actions={
            <span className="row" role="status">
              {offline && (
                <span className="badge" data-hue="amber">
                  <WifiOff aria-hidden />
                  {t("Reconnecting…")}
                </span>
              )}
              <StatusBadge status={run.status} />
            </span>
          }
        >
          <ErrorNote error={error} />
          {story.sketched && (
            <Note>{t("This run's events have expired. Its steps are shown from their records.")}</Note>
          )}
          <RunOverview run={run} story={story} timeline={timeline(story.steps)} />
        </Panel>
      )}
      {forking && place && (
        <ForkDialog
          run={run}
          workflow={workflow}
          nodeId={place.node.id}
          title={title}
          onClose={() => setForking(false)}
        />
      )}
    </div>
  );
}

function Framed(props: Props) {
  const version = useVersion(props.run.workflowId, props.run.versionId);
  return (
    <WorkflowFrame workflow={props.workflow} tab="runs" actions={<Actions {...props} />}>
      <Await query={version}>{(loaded) => <Watch {...props} graph={graphOf(loaded)} />}</Await>
    </WorkflowFrame>
  );
}

export default function RunPage({ id }: { id: string }) {
  const following = useStory(id);
  const { turns } = following.story;
  const run = useQuery({ queryKey: ["run", id], queryFn: () => api("get", "/api/workflows/runs/{}", { ids: [id] }) });
  useEffect(() => void (turns && refresh("run", "inbox")), [turns]);
  const status = run.data?.status;
  useEffect(() => status && tellHost("run", { runId: id, status }), [id, status]);
  return (
    <Await query={run}>
      {(loaded) => (
        <WithWorkflow id={loaded.workflowId}>
          {(workflow, catalog) => <Framed run={loaded} {...{ workflow, catalog, following }} />}
        </WithWorkflow>
      )}
    </Await>
  );
}
