import {
  CircleCheck,
  Code,
  LayoutDashboard,
  Play,
  Redo2,
  Rocket,
  SlidersHorizontal,
  Sparkles,
  TriangleAlert,
  Undo2,
} from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import type { Catalog } from "@/api/queries";
import { can, type Workflow } from "@/api/types";
import { VersionBadge, WorkflowFrame } from "@/app/WorkflowFrame";
import { Canvas } from "@/canvas/Canvas";
import { fitsInBody } from "@/graph/insert";
import { places } from "@/graph/walk";
import { t } from "@/i18n";
import { RunDialog } from "@/runs/RunDialog";
import { Button, IconButton } from "@/ui/Button";
import { Panel } from "@/ui/Panel";
import { Empty } from "@/ui/States";
import { openDraft } from "./draft";
import { Inspector } from "./Inspector";
import { IssueList } from "./IssueList";
import { issueMarks, useIssues } from "./issues";
import { Palette, PalettePopover } from "./Palette";
import { Planner } from "./Planner";
import { PublishDialog } from "./PublishDialog";
import { SaveState, SaveTrouble } from "./Saving";
import { SettingsPanel, SourceDialog } from "./SettingsPanel";
import { useEditing } from "./useEditing";
import "./editor.css";

type Opened = "run" | "publish" | "plan" | "source" | "issues" | "settings";

export default function EditorPage({
  workflow,
  catalog,
  planning,
}: {
  workflow: Workflow;
  catalog: Catalog;
  planning?: boolean;
}) {
  const { types, filters } = catalog;
  const active = workflow.status !== "archived";
  const editable = active && can(workflow, "edit");
  const [draft] = useState(() => openDraft(workflow, types));
  const [opened, open] = useState<Opened | undefined>(planning && editable ? "plan" : undefined);
  const close = () => open(undefined);
  const {
    history,
    canvas,
    selected,
    select,
    show,
    change,
    replace,
    editing,
    commands,
    addFromPalette,
    tidy,
    offer,
    closeOffer,
  } = useEditing(draft, types, editable);
  const { graph } = history;
  const { issues, error, check } = useIssues(workflow.id, graph, editable);
  const marks = useMemo(() => issueMarks(issues), [issues]);
  const place = selected.length === 1 ? places(graph).get(selected[0] ?? "") : undefined;

  // Someone else's save is taken over as long as there is nothing of ours to lose.
  useEffect(() => {
    if (workflow.draftRevision > draft.revision && !draft.hasChanges) draft.adopt(workflow);
  }, [draft, workflow]);

  const openPanel = (panel: Opened) => {
    select([]);
    open(panel);
  };
  const publish = async () => ((await check()).length ? openPanel("issues") : open("publish"));
  const hasStart = [...places(graph).values()].some(({ node }) => node.type === "start");
  const allows = (type: string) => type !== "start" || !hasStart;
  const offeredInBody = places(graph).get(offer?.spot.on?.source ?? offer?.spot.from?.source ?? "")?.parent;

  const actions = (
    <>
      {error && (
        <span className="save-state trouble" title={error.message}>
          {t("Not checked")}
        </span>
      )}
      {issues && (
        <Button
          kind="ghost"
          className={issues.length ? "has-issues" : undefined}
          icon={issues.length ? TriangleAlert : CircleCheck}
          onClick={() => openPanel("issues")}
        >
          <span className="wordy">
            {issues.length ? t("%{count} issues", { count: issues.length }) : t("No issues")}
          </span>
        </Button>
      )}
      {editable && (
        <Button kind="ghost" icon={Sparkles} onClick={() => open("plan")}>
          <span className="wordy">{t("Plan")}</span>
        </Button>
      )}
      {active && can(workflow, "run") && (editable || workflow.latestVersionId) && (
        <Button icon={Play} onClick={() => open("run")}>
          {t("Run")}
        </Button>
      )}
      {active && can(workflow, "publish") && (
        <Button kind="primary" icon={Rocket} onClick={publish}>
          {t("Publish")}
        </Button>
      )}
    </>
  );
  const tools = editable && (
    <>
      <hr />
      <IconButton icon={Undo2} label={t("Undo")} disabled={!history.past.length} onClick={history.undo} />
      <IconButton icon={Redo2} label={t("Redo")} disabled={!history.future.length} onClick={history.redo} />
      <IconButton icon={LayoutDashboard} label={t("Tidy the layout")} onClick={tidy} />
    </>
  );
  const menu = [
    { icon: SlidersHorizontal, label: t("Run limits and time zone"), onSelect: () => openPanel("settings") },
    { icon: Code, label: t("The graph as JSON"), onSelect: () => open("source") },
  ];
  const status = (
    <>
      <VersionBadge workflow={workflow} />
      {editable ? <SaveState draft={draft} /> : <span className="save-state">{t("Read only")}</span>}
    </>
  );
  return (
    <WorkflowFrame workflow={workflow} tab="" status={status} actions={actions} menu={menu}>
      <SaveTrouble draft={draft} workflow={workflow} />
      <div className="workspace">
        {editable && <Palette types={types} allows={allows} onPick={addFromPalette} />}
        <Canvas ref={canvas} {...{ graph, types, marks, selected, editing, tools }} onSelect={select} />
        {place && (
          <Inspector
            key={place.node.id}
            {...{ graph, place, types, filters, editable, change, commands }}
            issues={issues?.filter((issue) => issue.nodeId === place.node.id) ?? []}
            onSelect={select}
          />
        )}
        {!place && opened === "settings" && (
          <SettingsPanel {...{ graph, editable, change }} schema={catalog.settingsSchema} onClose={close} />
        )}
        {!place && opened === "issues" && (
          <Panel title={t("Before publishing")} onClose={close}>
            {issues?.length ? (
              <IssueList {...{ issues, graph, types }} onPick={(id) => id && show([id])} />
            ) : (
              <Empty icon={CircleCheck} title={t("No issues")} text={t("This draft is ready to publish.")} />
            )}
          </Panel>
        )}
      </div>
      {offer && (
        <PalettePopover
          at={offer.screen}
          types={types}
          allows={(type) => fitsInBody(type) || (type === "output" && !offeredInBody && !offer.spot.on)}
          onPick={(type) => editing?.add(type, offer.spot)}
          onClose={closeOffer}
        />
      )}
      {opened === "run" && (
        <RunDialog workflow={workflow} draft={{ graph, save: () => draft.save() }} prefer="draft" onClose={close} />
      )}
      {opened === "publish" && <PublishDialog {...{ workflow, draft, types }} onClose={close} />}
      {opened === "source" && <SourceDialog {...{ graph, types, editable }} change={replace} onClose={close} />}
      {opened === "plan" && (
        <Planner workflowId={workflow.id} types={types} onApply={(planned) => replace(() => planned)} onClose={close} />
      )}
    </WorkflowFrame>
  );
}
