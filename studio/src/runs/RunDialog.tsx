import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { useVersion } from "@/api/queries";
import { can, graphOf, type Workflow } from "@/api/types";
import { SchemaForm } from "@/forms/SchemaForm";
import { hasFields, startingValues } from "@/forms/scope";
import { JsonEditor } from "@/forms/TextEditor";
import type { Graph } from "@/graph/types";
import { t } from "@/i18n";
import { asObject, fromEntries, stringify, type JsonObject } from "@/lib/json";
import { FormDialog } from "@/ui/Dialog";
import { Section } from "@/ui/Field";
import { Segmented } from "@/ui/inputs";
import { ErrorNote, Loading } from "@/ui/States";

interface Props {
  workflow: Workflow;
  /** Given if the draft may be run. It is saved first. */
  draft?: { graph: Graph; save: () => Promise<void> };
  prefer?: "draft" | "published";
  inputs?: JsonObject;
  onClose: () => void;
}

/** What was last typed for each workflow, for as long as the page is open. */
const lastInputs = new Map<string, JsonObject>();

export function RunDialog({ workflow, draft, prefer = "published", inputs, onClose }: Props) {
  const [, navigate] = useLocation();
  const mayRunDraft = draft && can(workflow, "edit");
  const [which, setWhich] = useState<string>(
    mayRunDraft && (prefer === "draft" || !workflow.latestVersionId) ? "draft" : "published",
  );
  const version = useVersion(workflow.id, which === "published" ? workflow.latestVersionId : undefined);
  const graph = which === "draft" ? draft?.graph : version.data && graphOf(version.data);
  const schema = asObject(graph?.inputSchema);

  const [typed, setTyped] = useState<JsonObject>();
  const [isJson, setIsJson] = useState(true);
  const earlier = Object.entries(inputs ?? lastInputs.get(workflow.id) ?? {}).filter(
    ([name]) => !hasFields(schema) || name in asObject(schema.properties),
  );
  const values = typed ?? fromEntries([...Object.entries(startingValues(schema)), ...earlier]);
  // Pressing the button again after a lost answer gives the same run; other inputs give another.
  const [keys] = useState(() => new Map<string, string>());

  const start = async () => {
    if (which === "draft") await draft?.save();
    const request = which + stringify(values);
    const idempotencyKey = keys.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    keys.set(request, idempotencyKey);
    const target = which === "draft" ? ({ executionMode: "draft" } as const) : { versionId: workflow.latestVersionId };
    const run = await api("post", "/api/workflows/{}/runs", {
      ids: [workflow.id],
      body: { ...target, inputs: values, idempotencyKey },
    });
    lastInputs.set(workflow.id, values);
    navigate(`/runs/${run.id}`);
  };
  const choices = [
    { value: "draft", label: t("Draft") },
    { value: "published", label: t("Published (v%{number})", { number: workflow.latestVersionNumber ?? 0 }) },
  ];
  return (
    <FormDialog
      title={t("Run “%{name}”", { name: workflow.name })}
      action={t("Start the run")}
      disabled={!graph || !isJson}
      onSubmit={start}
      onClose={onClose}
    >
      {mayRunDraft && workflow.latestVersionId && (
        <Segmented label={t("Version")} value={which} options={choices} onChange={setWhich} />
      )}
      {version.isLoading && <Loading />}
      <ErrorNote error={version.error} />
      {graph &&
        (hasFields(schema) ? (
          <SchemaForm schema={schema} value={values} onChange={(next) => setTyped(asObject(next))} />
        ) : (
          <p className="muted">{t("This workflow asks for no inputs.")}</p>
        ))}
      <Section title={t("Edit as JSON")}>
        <JsonEditor
          label={t("Inputs")}
          value={values}
          onChange={(next) => setTyped(asObject(next))}
          onValidity={setIsJson}
        />
      </Section>
    </FormDialog>
  );
}
