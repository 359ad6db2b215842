import { useMutation } from "@tanstack/react-query";
import { Archive, Plus, SearchX, Upload, Workflow } from "lucide-react";
import { useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { api } from "@/api/client";
import { usePages } from "@/api/queries";
import { VersionBadge } from "@/app/WorkflowFrame";
import { t } from "@/i18n";
import { useSettled, useTitle } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { SearchInput, Segmented } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { Page, PagedTable } from "@/ui/Page";
import { Empty, ErrorNote, Note } from "@/ui/States";
import { Time } from "@/ui/Time";
import { NewWorkflow } from "./NewWorkflow";
import { useWorkflowActions } from "./workflowActions";

async function importFile(file: File) {
  const bytes = await file.arrayBuffer();
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(t("“%{name}” is not UTF-8 text. Save it as UTF-8, and import it again.", { name: file.name }));
  }
  return api("post", "/api/workflows/import", { body: { text } });
}

export default function WorkflowsPage() {
  useTitle(t("Workflows"));
  const [, navigate] = useLocation();
  const [search, setSearch] = useState("");
  const [archived, setArchived] = useState(false);
  const [creating, setCreating] = useState(false);
  const chooser = useRef<HTMLInputElement>(null);
  const { itemsFor, dialog } = useWorkflowActions();
  const q = useSettled(search.trim(), 200);
  const workflows = usePages(["workflows", q, archived], (cursor) =>
    api("get", "/api/workflows", { query: { q, cursor, status: archived ? "archived" : undefined } }),
  );
  const importing = useMutation({
    mutationFn: importFile,
    onSuccess: ({ id, notes }) => notes.length || navigate(`/workflows/${id}`),
    meta: { showsErrors: true },
  });

  const openImported = () => navigate(`/workflows/${importing.data?.id}`);

  const create = (
    <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
      {t("New workflow")}
    </Button>
  );
  const shelves = [
    { value: "false", label: t("Active") },
    { value: "true", label: t("Archived") },
  ];
  const empty = q ? (
    <Empty icon={SearchX} title={t("Nothing matches")} />
  ) : archived ? (
    <Empty icon={Archive} title={t("Nothing is archived")} />
  ) : (
    <Empty
      icon={Workflow}
      title={t("No workflows yet")}
      text={t("Draw one, start from an example, or describe it in a sentence.")}
    >
      {create}
    </Empty>
  );
  return (
    <Page
      title={t("Workflows")}
      actions={
        <>
          <Button
            icon={Upload}
            busy={importing.isPending}
            title={t("A graph as JSON or YAML, or a Coze canvas")}
            onClick={() => chooser.current?.click()}
          >
            {t("Import")}
          </Button>
          {create}
        </>
      }
    >
      <input
        ref={chooser}
        hidden
        type="file"
        accept=".json,.yaml,.yml,.txt"
        onChange={({ target }) => {
          if (target.files?.[0]) importing.mutate(target.files[0]);
          target.value = "";
        }}
      />
      <ErrorNote error={importing.error} />
      <div className="filters">
        <SearchInput label={t("Search workflows")} value={search} onChange={setSearch} />
        <Segmented
          label={t("Status")}
          value={String(archived)}
          options={shelves}
          onChange={(value) => setArchived(value === "true")}
        />
      </div>
      <PagedTable
        pages={workflows}
        empty={empty}
        columns={[t("Name"), t("Status"), t("Owner"), t("Last change"), ""]}
        row={(workflow) => [
          <Link key="name" className="row-link named" to={`/workflows/${workflow.id}`}>
            <span className="node-icon" data-hue={workflow.latestVersionId ? "green" : "grey"}>
              <Workflow aria-hidden />
            </span>
            <div>
              <div className="strong ellipsis">{workflow.name}</div>
              <div className="muted fine ellipsis">{workflow.description}</div>
            </div>
          </Link>,
          <VersionBadge key="status" workflow={workflow} />,
          workflow.ownerId,
          <Time key="time" at={workflow.updatedAt} />,
          <Menu key="menu" items={itemsFor(workflow)} />,
        ]}
      />
      {creating && <NewWorkflow onClose={() => setCreating(false)} />}
      {!!importing.data?.notes.length && (
        <Dialog
          title={t("Imported, with differences")}
          description={t("These nodes do not work quite as they did in Coze.")}
          onClose={openImported}
        >
          <div className="dialog-body stack tight">
            {importing.data.notes.map(({ nodeId, message }, index) => (
              <Note key={index}>
                <code>{nodeId}</code> {message}
              </Note>
            ))}
          </div>
          <footer>
            <Button kind="primary" onClick={openImported}>
              {t("Open")}
            </Button>
          </footer>
        </Dialog>
      )}
      {dialog}
    </Page>
  );
}
