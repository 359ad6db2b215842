import { useState } from "react";
import { api } from "@/api/client";
import { refresh, useVersion } from "@/api/queries";
import { graphOf, type Workflow } from "@/api/types";
import { diff } from "@/graph/diff";
import type { NodeTypes } from "@/graph/types";
import { t } from "@/i18n";
import { ChangeList } from "@/pages/ChangeList";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { TextArea } from "@/ui/inputs";
import { toast } from "@/ui/toast";
import type { Draft } from "./draft";

export function PublishDialog({
  workflow,
  draft,
  types,
  onClose,
}: {
  workflow: Workflow;
  draft: Draft;
  types: NodeTypes;
  onClose: () => void;
}) {
  const [changeNote, setChangeNote] = useState("");
  const latest = useVersion(workflow.id, workflow.latestVersionId).data;
  const publish = async () => {
    await draft.save();
    const version = await api("post", "/api/workflows/{}/publish", {
      ids: [workflow.id],
      body: { changeNote, expectedRevision: draft.revision },
    });
    await refresh("workflow", "versions");
    toast(t("Version %{number} is published", { number: version.versionNumber ?? 0 }));
  };
  return (
    <FormDialog
      title={t("Publish")}
      description={t("A published version never changes. New runs use the latest one.")}
      action={t("Publish")}
      onSubmit={publish}
      onClose={onClose}
    >
      <Field label={t("Change note")}>
        <TextArea rows={3} placeholder={t("What changed, and why?")} value={changeNote} onChange={setChangeNote} />
      </Field>
      {latest && (
        <>
          <h3>{t("Changes since v%{number}", { number: latest.versionNumber ?? 0 })}</h3>
          <ChangeList diff={diff(graphOf(latest), draft.graph)} types={types} />
        </>
      )}
    </FormDialog>
  );
}
