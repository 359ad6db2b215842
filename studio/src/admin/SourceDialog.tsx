import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, openApiDocument } from "@/api/client";
import { refresh } from "@/api/queries";
import type { Source } from "@/api/types";
import { SchemaForm } from "@/forms/SchemaForm";
import { resolve, type ControlProps } from "@/forms/scope";
import { choiceLabel } from "@/forms/words";
import { t } from "@/i18n";
import { asObject, asText, stringify, type JsonObject } from "@/lib/json";
import { FormDialog } from "@/ui/Dialog";
import { Section } from "@/ui/Field";
import { Checkbox, Segmented, Select, TextInput } from "@/ui/inputs";
import { Await, Note } from "@/ui/States";

const KINDS = ["postgres", "mysql", "sqlite", "http"];
const SECRETS = ["password", "headers", "auth"];
const MAIN = [
  "name",
  "description",
  "connection",
  "password",
  "baseUrl",
  "allowedMethods",
  "auth",
  "headers",
  "allowPrivateNetwork",
  "scope",
  "enabled",
];

export const kindLabel = (kind: string): string => choiceLabel(kind, { catalog: "source" });

function special({ path, value, onChange }: ControlProps) {
  const name = path.join(".");
  if (name === "scope")
    return (
      <TextInput
        placeholder="user"
        suggestions={["user", "global", "group:"]}
        value={asText(value)}
        onChange={onChange}
      />
    );
  if (name !== "connection.ssl") return undefined;
  const modes = ["disable", "prefer", "require", "verify-full"].map((mode) => ({ value: mode, label: mode }));
  const mode = typeof value === "boolean" ? (value ? "verify-full" : "disable") : asText(value) || "prefer";
  return <Select value={mode} options={modes} onChange={onChange} />;
}

/** The API's own schema for the kind, with only the parts of a connection that the kind has. */
function schemaFor(kind: string, root: JsonObject): JsonObject {
  const schema = resolve({ $ref: `#/components/schemas/${kind === "http" ? "NewHttpSource" : "NewSqlSource"}` }, root);
  if (kind === "http") return schema;
  const { password, ...properties } = asObject(schema.properties);
  const { path, ...server } = asObject(resolve(properties.connection, root).properties);
  const connection =
    kind === "sqlite"
      ? { properties: { path }, required: ["path"] }
      : { properties: server, required: ["host", "database", "user"] };
  return { ...schema, properties: { ...properties, connection, ...(kind !== "sqlite" && { password }) } };
}

/** What an update sends: the fields that differ, with null for those that were emptied. */
function changesOf(before: JsonObject, after: JsonObject): JsonObject {
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => stringify(before[key] ?? null) !== stringify(after[key] ?? null),
  );
  return Object.fromEntries(
    changed.map((key) => [
      key,
      key === "connection" ? changesOf(asObject(before[key]), asObject(after[key])) : (after[key] ?? null),
    ]),
  );
}

const blank = (kind: string): JsonObject =>
  kind === "http" ? { kind, allowedMethods: ["GET"] } : { kind, connection: {} };

export function SourceDialog({
  source,
  onSaved,
  onClose,
}: {
  source?: Source;
  onSaved: (source: Source) => void;
  onClose: () => void;
}) {
  const document = useQuery({ queryKey: ["openapi"], queryFn: openApiDocument, staleTime: Infinity });
  const [values, setValues] = useState(source ? asObject(source) : blank("postgres"));
  const [forgetting, setForgetting] = useState(false);
  const kind = asText(values.kind);

  const save = async () => {
    const forgotten = SECRETS.filter((name) => forgetting && (name === "password") !== (kind === "http")).map(
      (name) => [name, null],
    );
    const saved = source
      ? await api("put", "/api/workflows/data-sources/{}", {
          ids: [source.id],
          body: { ...Object.fromEntries(forgotten), ...changesOf(asObject(source), values) },
        })
      : await api("post", "/api/workflows/data-sources", { body: values as never });
    await refresh("sources", "tables");
    onSaved(saved);
  };
  const form = (root: JsonObject, main: boolean) => (
    <SchemaForm
      schema={schemaFor(kind, root)}
      scope={{ root, catalog: "source", special }}
      order={MAIN}
      shows={(name) => name !== "kind" && MAIN.includes(name) === main}
      value={values}
      onChange={(next) => setValues(asObject(next))}
    />
  );
  const kinds = KINDS.map((value) => ({ value, label: kindLabel(value) }));
  return (
    <FormDialog
      size="wide"
      title={source?.name ?? t("Add a data source")}
      action={t("Save")}
      onSubmit={save}
      onClose={onClose}
    >
      {!source && (
        <Segmented
          label={t("Kind")}
          value={kind}
          options={kinds}
          onChange={(next) => setValues({ name: values.name, description: values.description, ...blank(next) })}
        />
      )}
      {source?.hasSecrets && (
        <Note>
          <p>{t("Stored secrets are never shown. Leave their fields empty to keep them.")}</p>
          <Checkbox label={t("Remove the stored secrets")} value={forgetting} onChange={setForgetting} />
        </Note>
      )}
      <Await query={document}>
        {(root) => (
          <div className="stack source-form">
            {form(root, true)}
            {kind !== "http" && <Section title={t("What may be read, and limits")}>{form(root, false)}</Section>}
          </div>
        )}
      </Await>
    </FormDialog>
  );
}
