import { History, Play } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api } from "@/api/client";
import { usePages } from "@/api/queries";
import { can, type Workflow } from "@/api/types";
import { WorkflowFrame } from "@/app/WorkflowFrame";
import { currentGraph, saveDraft } from "@/editor/draft";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Select } from "@/ui/inputs";
import { Page, PagedTable } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { StatusBadge, statusLabel } from "@/ui/Status";
import { Time } from "@/ui/Time";
import { usageText } from "./marks";
import { RunDialog } from "./RunDialog";
import { Elapsed, versionLabel } from "./RunOverview";

const STATUSES = ["queued", "running", "awaiting_input", "completed", "failed", "cancelled"] as const;

export default function RunsPage({ workflow }: { workflow: Workflow }) {
  const [status, setStatus] = useState<(typeof STATUSES)[number]>();
  const [starting, setStarting] = useState(false);
  const runs = usePages(
    ["runs", workflow.id, status],
    (cursor) => api("get", "/api/workflows/{}/runs", { ids: [workflow.id], query: { status, cursor } }),
    4000,
  );
  const mayStart =
    can(workflow, "run") && workflow.status !== "archived" && (workflow.latestVersionId || can(workflow, "edit"));
  const start = mayStart && (
    <Button kind="primary" icon={Play} onClick={() => setStarting(true)}>
      {t("Run")}
    </Button>
  );
  const options = STATUSES.map((value) => ({ value, label: statusLabel(value) }));
  const filter = (
    <Select
      label={t("Status")}
      placeholder={t("Any status")}
      value={status ?? ""}
      options={options}
      onChange={(chosen) => setStatus(STATUSES.find((known) => known === chosen))}
    />
  );
  return (
    <WorkflowFrame workflow={workflow} tab="runs" actions={start}>
      <Page title={t("Runs")} actions={filter}>
        <PagedTable
          pages={runs}
          columns={[t("Status"), t("Started"), t("Version"), t("By"), t("Time"), t("Model use")]}
          empty={
            <Empty
              icon={History}
              title={status ? t("Nothing matches") : t("No runs yet")}
              text={status ? undefined : t("Every run is kept here, step by step.")}
            />
          }
          row={(run) => [
            <Link key="link" className="row-link row" to={`/runs/${run.id}`}>
              <StatusBadge status={run.status} />
              <span className="muted fine">{run.error?.nodeId}</span>
            </Link>,
            <Time key="started" at={run.createdAt} />,
            versionLabel(run),
            run.userId,
            <Elapsed key="time" run={run} />,
            usageText(run.usage) || "–",
          ]}
        />
      </Page>
      {starting && (
        <RunDialog
          workflow={workflow}
          draft={{ graph: currentGraph(workflow), save: () => saveDraft(workflow.id) }}
          onClose={() => setStarting(false)}
        />
      )}
    </WorkflowFrame>
  );
}
