import type { Graph } from "@/graph/types";
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Workflow = Schemas["WorkflowDetail"];
export type WorkflowSummary = Schemas["WorkflowSummary"];
export type VersionSummary = Schemas["VersionSummary"];
export type Issue = Schemas["Issue"];
export type Run = Schemas["RunDetail"];
export type PendingInput = Schemas["PendingInput"];
export type Artifact = Schemas["ArtifactReply"];
export type Source = Schemas["SourceDetail"];
export type Trigger = Schemas["TriggerReply"];
export type User = Schemas["UserReply"];
export type Permission = WorkflowSummary["permissions"][number];

export const can = (workflow: WorkflowSummary, permission: Permission): boolean =>
  workflow.permissions.includes(permission);

/** The API promises only an object, since a draft may be half made. What reads a graph allows for that. */
export const graphOf = (holder: { graph: object }): Graph => holder.graph as Graph;
