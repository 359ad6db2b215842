import { ScrollText } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api } from "@/api/client";
import { usePages } from "@/api/queries";
import { t } from "@/i18n";
import { dateTime } from "@/lib/format";
import { useSettled, useTitle } from "@/lib/hooks";
import { asObject, show } from "@/lib/json";
import { DataView } from "@/ui/DataView";
import { Dialog } from "@/ui/Dialog";
import { TextInput } from "@/ui/inputs";
import { Page, PagedTable } from "@/ui/Page";
import { Empty } from "@/ui/States";

export default function AuditPage() {
  useTitle(t("Audit"));
  const [filters, setFilters] = useState({ action: "", actorId: "", workflowId: "", runId: "" });
  const [opened, open] = useState<{ action: string }>();
  const settled = useSettled(filters, 300);
  const records = usePages(["audit", settled], (cursor) =>
    api("get", "/api/workflows/audit", { query: { ...settled, cursor } }),
  );
  const seen = records.data?.pages.flatMap((page) => page.items) ?? [];
  const filter = (key: keyof typeof filters, label: string) => (
    <TextInput
      type="search"
      label={label}
      placeholder={label}
      suggestions={[...new Set(seen.flatMap((record) => record[key] ?? []))]}
      value={filters[key]}
      onChange={(text) => setFilters({ ...filters, [key]: text.trim() })}
    />
  );
  return (
    <Page title={t("Audit")} text={t("Who did what, and when. Records hold summaries, never secrets or row data.")}>
      <div className="filters">
        {filter("action", t("Action"))}
        {filter("actorId", t("User"))}
        {filter("workflowId", t("Workflow id"))}
        {filter("runId", t("Run id"))}
      </div>
      <PagedTable
        pages={records}
        empty={<Empty icon={ScrollText} title={t("Nothing matches")} />}
        columns={[t("When"), t("User"), t("Action"), t("Details"), ""]}
        row={(record) => [
          <time key="when" dateTime={record.createdAt}>
            {dateTime(record.createdAt)}
          </time>,
          record.actorId,
          <code key="action" className="badge">
            {record.action}
          </code>,
          <button key="summary" type="button" className="audit-summary ellipsis fine" onClick={() => open(record)}>
            {Object.entries(asObject(record.summary))
              .map(([key, value]) => `${key}: ${show(value)}`)
              .join(" · ") || "–"}
          </button>,
          record.workflowId && (
            <Link
              key="link"
              className="link"
              to={record.runId ? `/runs/${record.runId}` : `/workflows/${record.workflowId}`}
            >
              {record.runId ? t("The run") : t("Workflow")}
            </Link>
          ),
        ]}
      />
      {opened && (
        <Dialog size="wide" title={opened.action} onClose={() => open(undefined)}>
          <div className="dialog-body">
            <DataView title={t("Details")} value={opened} />
          </div>
        </Dialog>
      )}
    </Page>
  );
}
