import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { can, type Run, type Workflow } from "@/api/types";
import { saveDraft } from "@/editor/draft";
import { t } from "@/i18n";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { Select } from "@/ui/inputs";

interface Props {
  run: Run;
  workflow: Workflow;
  nodeId: string;
  title: string;
  onClose: () => void;
}

export function ForkDialog({ run, workflow, nodeId, title, onClose }: Props) {
  const [, navigate] = useLocation();
  const { latestVersionId, latestVersionNumber } = workflow;
  const options = [
    ...(can(workflow, "edit") ? [{ value: "draft", label: t("The draft as it is now") }] : []),
    ...(run.versionNumber
      ? [{ value: run.versionId, label: t("The version of this run (v%{number})", { number: run.versionNumber }) }]
      : []),
    ...(latestVersionId && latestVersionId !== run.versionId
      ? [{ value: latestVersionId, label: t("Published (v%{number})", { number: latestVersionNumber ?? 0 }) }]
      : []),
  ];
  const [target, setTarget] = useState(run.versionNumber ? run.versionId : (options[0]?.value ?? ""));
  const fork = async () => {
    if (target === "draft") await saveDraft(workflow.id);
    const body = {
      fromNodeId: nodeId,
      ...(target === "draft" ? ({ executionMode: "draft" } as const) : { versionId: target }),
    };
    navigate(`/runs/${(await api("post", "/api/workflows/runs/{}/fork", { ids: [run.id], body })).id}`);
  };
  return (
    <FormDialog
      title={t("Run again from “%{name}”", { name: title })}
      description={t(
        "A new run keeps the unchanged results before this node. The node and what follows it run again, with any effects that they have.",
      )}
      action={t("Start the run")}
      onSubmit={fork}
      onClose={onClose}
    >
      <Field label={t("Version")}>
        <Select value={target} options={options} onChange={setTarget} />
      </Field>
    </FormDialog>
  );
}
