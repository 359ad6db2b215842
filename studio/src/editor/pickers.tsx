/** Controls that choose among what the server has: agents, models, skills, data sources and other workflows. */
import type { UseQueryResult } from "@tanstack/react-query";
import { useMemo } from "react";
import { api } from "@/api/client";
import { useAll, useTables } from "@/api/queries";
import type { EditorProps } from "@/forms/CodeMirror";
import type { ControlProps } from "@/forms/scope";
import { LongTextEditor } from "@/forms/TextEditor";
import { ValueEditor } from "@/forms/ValueEditor";
import { t } from "@/i18n";
import { asList, asObject, asText } from "@/lib/json";
import { Checkboxes, Select, TextInput, type Option } from "@/ui/inputs";
import { ErrorNote } from "@/ui/States";

interface PickerProps extends ControlProps {
  query: UseQueryResult<unknown>;
  options: (Option & { help?: string | null })[] | undefined;
  /** What to say when there is nothing to choose. */
  none: string;
  many?: boolean;
}

function Picker({ query, options = [], none, many, value, onChange, required }: PickerProps) {
  const help = query.isSuccess && options.length === 0 ? none : options.find((option) => option.value === value)?.help;
  return (
    <>
      {many ? (
        <Checkboxes options={options} value={asList(value).map(asText)} onChange={onChange} />
      ) : (
        <Select
          value={asText(value)}
          options={options}
          placeholder={required ? undefined : t("None")}
          onChange={(chosen) => onChange(chosen || undefined)}
        />
      )}
      {help && <p className="field-help">{help}</p>}
      <ErrorNote error={query.error} />
    </>
  );
}

export function AgentPicker(control: ControlProps) {
  const query = useAll(["agents"], () => api("get", "/api/workflows/resources/agents"));
  const options = query.data?.map(({ id, name, description }) => ({
    value: id,
    label: name,
    help: description,
  }));
  return <Picker {...control} query={query} options={options} none={t("No agents are set up.")} />;
}

export function ModelPicker({ value, onChange }: ControlProps) {
  const models = useAll(["models"], () => api("get", "/api/workflows/resources/models")).data;
  return (
    <TextInput
      placeholder={t("The agent's own")}
      suggestions={models?.map(({ name }) => name)}
      value={asText(value)}
      onChange={onChange}
    />
  );
}

export function SkillPicker({ many, ...control }: ControlProps & { many: boolean }) {
  const query = useAll(["skills"], () => api("get", "/api/workflows/resources/skills"));
  const options = query.data
    ?.filter((skill) => many || skill.callable)
    .map(({ name, description }) => ({ value: name, label: name, help: description }));
  return (
    <Picker
      {...control}
      many={many}
      query={query}
      options={options}
      none={t("No such skills are installed. They go in the server's skills folder.")}
    />
  );
}

export function SourcePicker({ http, ...control }: ControlProps & { http: boolean }) {
  const query = useAll(["sources", "usable"], (query) =>
    api("get", "/api/workflows/resources/data-sources", { query }),
  );
  const options = query.data
    ?.filter(({ kind }) => (kind === "http") === http)
    .map(({ dataSourceId, name, description, baseUrl }) => ({
      value: dataSourceId,
      label: name,
      help: baseUrl ?? description,
    }));
  return (
    <Picker
      {...control}
      query={query}
      options={options}
      none={t("There is none yet. An admin can add one under Data sources.")}
    />
  );
}

const useChildren = () =>
  useAll(["children"], (query) => api("get", "/api/workflows/resources/subworkflows", { query }));

export function ChildPicker(control: ControlProps) {
  const query = useChildren();
  const options = query.data?.map(({ versionId, name, versionNumber }) => ({
    value: versionId,
    label: `${name} · v${versionNumber}`,
  }));
  const pinned = asText(control.value);
  if (pinned && options?.every(({ value }) => value !== pinned))
    options.push({ value: pinned, label: t("An earlier version (%{id})", { id: pinned }) });
  return <Picker {...control} query={query} options={options} none={t("Publish another workflow first.")} />;
}

export function ChildInputs({ versionId, ...control }: ControlProps & { versionId: string }) {
  const child = useChildren().data?.find((other) => other.versionId === versionId);
  return <ValueEditor usual="object" wanted={Object.keys(asObject(child?.inputSchema.properties))} {...control} />;
}

/** Completes the names of tables and columns, for those who may list them. */
export function SqlEditor({ sourceId, ...editor }: EditorProps & { sourceId: string }) {
  const known = useTables(sourceId).data;
  const tables = useMemo(
    () => known && Object.fromEntries(known.map(({ name, columns }) => [name, columns.map((column) => column.name)])),
    [known],
  );
  return <LongTextEditor language="sql" tables={tables} {...editor} />;
}
