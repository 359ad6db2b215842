/** How each kind of node looks and is summed up. A type that is not listed gets a plain card. */
import {
  Bot,
  Box,
  Braces,
  Code,
  Database,
  FileSearch,
  FileText,
  Flag,
  GitFork,
  Globe,
  Layers,
  Merge,
  Play,
  Repeat,
  UserCheck,
  WandSparkles,
  Workflow,
  type LucideIcon,
} from "lucide-react";
import type { GraphNode, NodeTypes } from "@/graph/types";
import { fromCatalog } from "@/i18n";
import { asObject, asText } from "@/lib/json";

const LOOKS: Record<string, [LucideIcon, string]> = {
  start: [Play, "green"],
  output: [Flag, "green"],
  condition: [GitFork, "amber"],
  merge: [Merge, "amber"],
  loop: [Repeat, "amber"],
  foreach: [Layers, "amber"],
  subworkflow: [Workflow, "amber"],
  transform: [Braces, "blue"],
  sql_read: [Database, "blue"],
  http: [Globe, "blue"],
  code: [Code, "blue"],
  agent: [Bot, "violet"],
  skill: [WandSparkles, "violet"],
  human_input: [UserCheck, "rose"],
  document: [FileText, "teal"],
  extract: [FileSearch, "teal"],
};

/** The order of the palette. Types that are not listed come last. */
export const rankOf = (type: string): number => [...Object.keys(LOOKS), type].indexOf(type);

const lookOf = (type: string): [LucideIcon, string] => (Object.hasOwn(LOOKS, type) && LOOKS[type]) || [Box, "grey"];
export const hueOf = (type: string): string => lookOf(type)[1];

export function NodeIcon({ type }: { type: string }) {
  const [Icon, hue] = lookOf(type);
  return (
    <span className="node-icon" data-hue={hue}>
      <Icon aria-hidden />
    </span>
  );
}

export const typeTitle = (type: string, types: NodeTypes): string =>
  fromCatalog([`type.${type}`], types.get(type)?.title ?? type);

export function typeHelp(type: string, types: NodeTypes): string {
  const [firstParagraph = ""] = (types.get(type)?.description ?? "").split("\n\n");
  return fromCatalog([`about.${type}`], firstParagraph.replaceAll("`", ""));
}

/** A node that still has the id that the palette gave it goes by its type's title. */
export function nodeTitle(node: GraphNode, types: NodeTypes): string {
  return asText(node.name) || (node.id.replace(/_\d+$/, "") === node.type ? typeTitle(node.type, types) : node.id);
}

export function nodeSummary(node: GraphNode, types: NodeTypes): string {
  const config = asObject(node.config);
  const request = node.type === "http" && `${asText(config.method) || "GET"} ${asText(config.url)}`;
  const detail =
    request || asText(config.agentId) || asText(config.skill) || asText(config.name).replace(/\{\{.*?\}\}/g, "…");
  const kind = typeTitle(node.type, types);
  return [nodeTitle(node, types) === kind ? node.id : kind, detail].filter(Boolean).join(" · ");
}
