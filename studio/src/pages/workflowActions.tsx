import { useMutation } from "@tanstack/react-query";
import { Archive, ArchiveRestore, Copy, Download, Pencil, Share2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { refresh } from "@/api/queries";
import { can, graphOf, type WorkflowSummary } from "@/api/types";
import { useMe } from "@/app/session";
import { saveDraft } from "@/editor/draft";
import type { Graph } from "@/graph/types";
import { t } from "@/i18n";
import { saveFile } from "@/lib/download";
import { stringify } from "@/lib/json";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { TextArea, TextInput } from "@/ui/inputs";
import type { MenuItem } from "@/ui/Menu";
import { toast } from "@/ui/toast";
import { ShareDialog } from "./ShareDialog";

export function exportGraph(name: string, graph: Graph): void {
  saveFile(`${name}.json`, new Blob([stringify({ ...graph, name }, 2), "\n"]));
}

const refreshWorkflows = () => refresh("workflows", "workflow");

function RenameDialog({ workflow, onClose }: { workflow: WorkflowSummary; onClose: () => void }) {
  const [name, setName] = useState(workflow.name);
  const [description, setDescription] = useState(workflow.description ?? "");
  const save = () =>
    api("patch", "/api/workflows/{}", { ids: [workflow.id], body: { name, description } }).then(refreshWorkflows);
  return (
    <FormDialog title={t("Name and description")} action={t("Save")} onSubmit={save} onClose={onClose}>
      <Field label={t("Name")}>
        <TextInput required value={name} onChange={setName} />
      </Field>
      <Field label={t("Description")}>
        <TextArea rows={3} value={description} onChange={setDescription} />
      </Field>
    </FormDialog>
  );
}

/** The menu of a workflow, in the list and on its own screens. */
export function useWorkflowActions() {
  const [, navigate] = useLocation();
  const me = useMe();
  const [opened, open] = useState<{ what: "rename" | "share" | "archive"; workflow: WorkflowSummary }>();
  const { mutate: attempt } = useMutation({
    mutationFn: (task: () => Promise<unknown>) => task(),
    onSuccess: refreshWorkflows,
  });

  const itemsFor = (workflow: WorkflowSummary): (MenuItem | false)[] => {
    const ids = [workflow.id];
    const inCharge = me.admin || me.id === workflow.ownerId;
    const mayArchive = can(workflow, "edit") && can(workflow, "publish");
    const archived = workflow.status === "archived";
    const duplicate = async () => {
      await saveDraft(workflow.id);
      const body = { name: t("%{name} (copy)", { name: workflow.name }) };
      navigate(`/workflows/${(await api("post", "/api/workflows/{}/copy", { ids, body })).id}`);
      toast(t("This is your new copy"));
    };
    const download = async () => {
      await saveDraft(workflow.id);
      exportGraph(workflow.name, graphOf(await api("get", "/api/workflows/{}", { ids })));
    };
    const restore = () => api("patch", "/api/workflows/{}", { ids, body: { status: "active" } });
    return [
      can(workflow, "edit") &&
        !archived && {
          icon: Pencil,
          label: t("Name and description"),
          apart: true,
          onSelect: () => open({ what: "rename", workflow }),
        },
      inCharge && { icon: Share2, label: t("Share"), onSelect: () => open({ what: "share", workflow }) },
      { icon: Copy, label: t("Make a copy"), onSelect: () => attempt(duplicate) },
      { icon: Download, label: t("Export"), onSelect: () => attempt(download) },
      mayArchive && archived && { icon: ArchiveRestore, label: t("Restore"), onSelect: () => attempt(restore) },
      mayArchive &&
        !archived && {
          icon: Archive,
          label: t("Archive"),
          danger: true,
          onSelect: () => open({ what: "archive", workflow }),
        },
    ];
  };

  const close = () => open(undefined);
  const dialog = opened && (
    <>
      {opened.what === "rename" && <RenameDialog workflow={opened.workflow} onClose={close} />}
      {opened.what === "share" && <ShareDialog workflow={opened.workflow} onClose={close} />}
      {opened.what === "archive" && (
        <FormDialog
          danger
          title={t("Archive “%{name}”?", { name: opened.workflow.name })}
          description={t("It cannot be edited or run until it is restored. Its versions and runs are kept.")}
          action={t("Archive")}
          onSubmit={() => api("delete", "/api/workflows/{}", { ids: [opened.workflow.id] }).then(refreshWorkflows)}
          onClose={close}
        />
      )}
    </>
  );
  return { itemsFor, dialog };
}
