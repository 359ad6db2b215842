import { GitCommitVertical, Undo2 } from "lucide-react";
import { useMemo, useState } from "react";
import { useLocation } from "wouter";
import { useVersion, useVersions, type Catalog } from "@/api/queries";
import { can, graphOf, type VersionSummary, type Workflow } from "@/api/types";
import { WorkflowFrame } from "@/app/WorkflowFrame";
import { Canvas } from "@/canvas/Canvas";
import { currentGraph, openDraft } from "@/editor/draft";
import { diff, type Diff } from "@/graph/diff";
import { placed } from "@/graph/layout";
import type { Edge, NodeTypes } from "@/graph/types";
import { edgeKey } from "@/graph/walk";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Field } from "@/ui/Field";
import { Select } from "@/ui/inputs";
import { Panel } from "@/ui/Panel";
import { Await, Empty, Failed, Loading } from "@/ui/States";
import { Time } from "@/ui/Time";
import { toast } from "@/ui/toast";
import { ChangeList } from "./ChangeList";

const DRAFT = "draft";

interface Props {
  workflow: Workflow;
  types: NodeTypes;
  versions: VersionSummary[];
}

function useGraph(workflow: Workflow, id: string) {
  const version = useVersion(workflow.id, id === DRAFT ? undefined : id);
  return { version, graph: id === DRAFT ? currentGraph(workflow) : version.data && graphOf(version.data) };
}

function DiffCanvas({
  found,
  types,
  selected,
  onSelect,
}: {
  found: Diff;
  types: NodeTypes;
  selected: string[];
  onSelect: (keys: string[]) => void;
}) {
  const picture = useMemo(
    () => ({
      marks: new Map([...found.changes].map(([key, change]) => [key, { change }])),
      wireState: (edge: Edge) => found.changes.get(edgeKey(edge)),
    }),
    [found],
  );
  return <Canvas graph={found.union} minimap={false} {...{ types, selected, onSelect }} {...picture} />;
}

function Comparison({ workflow, types, versions, id }: Props & { id: string }) {
  const [, navigate] = useLocation();
  const [baseId, setBaseId] = useState(versions[versions.findIndex((version) => version.id === id) + 1]?.id ?? id);
  const [selected, select] = useState<string[]>([]);
  const [shown, base] = [useGraph(workflow, id), useGraph(workflow, baseId)];
  const [before, after] = [base.graph, shown.graph];
  const found = useMemo(() => before && after && diff(before, placed(after, types)), [before, after, types]);
  const failed = [shown.version, base.version].find((query) => query.isError);
  if (!found || !after) return failed ? <Failed error={failed.error} onRetry={() => failed.refetch()} /> : <Loading />;

  const options = [
    ...versions.map((version) => ({ value: version.id, label: `v${version.versionNumber}` })),
    { value: DRAFT, label: t("Draft") },
  ];
  const restore = () => {
    openDraft(workflow, types)
      .history.getState()
      .change(() => placed(after, types));
    toast(t("The draft now matches this version. Undo brings your draft back."));
    navigate(`/workflows/${workflow.id}`);
  };
  const mayRestore = id !== DRAFT && can(workflow, "edit") && workflow.status !== "archived";
  return (
    <>
      <DiffCanvas key={baseId} {...{ found, types, selected }} onSelect={select} />
      <Panel
        title={options.find((option) => option.value === id)?.label ?? ""}
        footer={
          mayRestore && (
            <Button icon={Undo2} onClick={restore}>
              {t("Restore to the draft")}
            </Button>
          )
        }
      >
        <Field label={t("Compared with")}>
          <Select
            value={baseId === id ? "" : baseId}
            placeholder={t("Nothing")}
            options={options.filter((option) => option.value !== id)}
            onChange={(chosen) => setBaseId(chosen || id)}
          />
        </Field>
        {baseId !== id && <ChangeList diff={found} types={types} only={selected[0]} />}
      </Panel>
    </>
  );
}

function Versions(props: Props) {
  const { workflow, versions } = props;
  const [id, setId] = useState(versions[0]?.id ?? DRAFT);
  if (versions.length === 0)
    return (
      <Empty
        icon={GitCommitVertical}
        title={t("Nothing is published yet")}
        text={t("Each version that you publish is kept here, with what changed.")}
      />
    );
  return (
    <div className="workspace">
      <nav className="version-list" aria-label={t("Versions")}>
        <button type="button" className="choice" aria-pressed={id === DRAFT} onClick={() => setId(DRAFT)}>
          <span className="strong">{t("Draft")}</span>
          <span className="faint fine">
            <Time at={workflow.updatedAt} />
          </span>
        </button>
        {versions.map((version) => (
          <button
            key={version.id}
            type="button"
            className="choice"
            aria-pressed={id === version.id}
            onClick={() => setId(version.id)}
          >
            <span className="row strong">
              v{version.versionNumber}
              {version.id === workflow.latestVersionId && (
                <span className="badge" data-hue="green">
                  {t("Latest")}
                </span>
              )}
            </span>
            {version.changeNote && <span className="fine plain-text">{version.changeNote}</span>}
            <span className="faint fine">
              {version.publishedBy} · <Time at={version.publishedAt} />
            </span>
          </button>
        ))}
      </nav>
      <Comparison key={id} {...props} id={id} />
    </div>
  );
}

export default function VersionsPage({ workflow, catalog }: { workflow: Workflow; catalog: Catalog }) {
  return (
    <WorkflowFrame workflow={workflow} tab="versions">
      <Await query={useVersions(workflow.id)}>
        {(versions) => <Versions workflow={workflow} types={catalog.types} versions={versions} />}
      </Await>
    </WorkflowFrame>
  );
}
