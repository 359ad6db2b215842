/** The words around a control: a user's schema brings its own, and the product's are translated by key. */
import { fromCatalog } from "@/i18n";
import { humanize } from "@/lib/format";
import { asText, type JsonObject } from "@/lib/json";
import type { FormScope } from "./scope";

/** Keys whose plain spelling would not read well. */
const ENGLISH = new Map(
  Object.entries({
    agentId: "Agent",
    dataSourceId: "Data source",
    credentialRef: "Credentials from",
    versionId: "Workflow",
    promptTemplate: "Prompt",
    statement: "Query",
    source: "Code",
    bodyEntry: "Repeat from",
    maxIterations: "Most passes",
    while: "Repeat while",
    formSchema: "Form fields",
    responseSchema: "Answer fields",
    timeoutSeconds: "Timeout (seconds)",
    backoffSeconds: "First wait (seconds)",
    runTimeoutSeconds: "Run timeout (seconds)",
    nodeTimeoutSeconds: "Node timeout (seconds)",
    statementTimeoutMs: "Query timeout (ms)",
    maxCostUsd: "Max cost (USD)",
    on: "Errors to retry",
    withinSeconds: "Deadline (seconds)",
    todo: "Left to do",
    url: "URL",
    baseUrl: "Base URL",
    tokenUrl: "Token URL",
    ssl: "TLS",
    json: "JSON",
    auth: "Authentication",
    docx: "Word (.docx)",
    xlsx: "Excel (.xlsx)",
    csv: "CSV",
    html: "HTML",
    cpython: "CPython",
    oauth2: "OAuth 2.0",
    postgres: "PostgreSQL",
    mysql: "MySQL / MariaDB",
    sqlite: "SQLite",
    http: "HTTP API",
  }),
);

const english = (key: string) => ENGLISH.get(key) ?? (/^[A-Z_]+$/.test(key) ? key : humanize(key));

export function labelOf(name: string, schema: JsonObject, { catalog }: FormScope): string {
  return catalog
    ? fromCatalog([`label.${catalog}.${name}`, `label.${name}`], english(name))
    : asText(schema.title) || name;
}

export function helpOf(name: string, schema: JsonObject, { catalog }: FormScope): string {
  const help = asText(schema.description);
  return catalog && help ? fromCatalog([`help.${catalog}.${name}`, `help.${name}`], help) : help;
}

export const choiceLabel = (choice: string, { catalog }: Pick<FormScope, "catalog">): string =>
  catalog ? fromCatalog([`choice.${choice}`], english(choice)) : choice;
