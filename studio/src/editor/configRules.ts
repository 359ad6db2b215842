/** What a config's schema cannot say about its form: which fields come first, and which matter only with others. */
import type { GraphNode } from "@/graph/types";
import { asObject, type JsonObject } from "@/lib/json";

const keys = (names: string) => names.split(/\s+/);

export const FIRST = keys(`todo mode agentId skills skill method dataSourceId versionId items maxIterations bodyEntry
  branches url statement source prompt promptTemplate`);
const RARE = keys(`systemPrompt model threadMode showToRunner attachments repair credentialRef idempotent
  followRedirects responseType maxRows onOverflow files encoding headerRow delimiter decimalMark parallelism`);
const FAILURE_KEYS = keys("timeoutSeconds retry onError fallback");
const AGENT_KEYS = keys(`agentId skills promptTemplate systemPrompt model responseMode threadMode attachments
  showToRunner`);

const APPLIES: Record<string, (config: JsonObject, type: string) => boolean> = {
  todo: () => false,
  workflowId: () => false,
  versionNumber: () => false,
  fallback: (config) => config.onError === "continue",
  responseSchema: (config) => config.responseMode === "json",
  dependencies: (config) => config.runtime === "cpython",
  allowedDomains: (config) => config.runtime === "cpython",
  columns: (config) => config.format === "xlsx" || config.format === "csv",
  body: (config, type) => type !== "http" || !["GET", "HEAD"].includes(String(config.method ?? "GET")),
  format: (config, type) => type !== "transform" || config.template != null,
  showToRunner: (config, type) => type !== "transform" || config.template != null,
  skill: (config) => config.mode === "callable_skill",
  inputs: (config, type) => type !== "skill" || config.mode === "callable_skill",
};

/** The part of the form that a key belongs in. One that does not apply is left out, unless it is set. */
export function sectionOf(key: string, { type, config }: GraphNode): "main" | "more" | "failure" | undefined {
  const values = asObject(config);
  if (type === "foreach" && key === "body") return undefined;
  if (type === "transform" && key === (values.template == null ? "template" : "values") && values[key] == null)
    return undefined;
  const isForAgents = type === "skill" && values.mode === "callable_skill" && AGENT_KEYS.includes(key);
  if (values[key] == null && (type === "start" || isForAgents || APPLIES[key]?.(values, type) === false))
    return undefined;
  if (type === "human_input" && (key === "timeoutSeconds" || key === "attachments")) return "main";
  if (FAILURE_KEYS.includes(key)) return "failure";
  return RARE.includes(key) || (type === "foreach" && (key === "variables" || key === "while")) ? "more" : "main";
}
