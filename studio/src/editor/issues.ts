import { keepPreviousData, queryOptions, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { api } from "@/api/client";
import { queries } from "@/api/queries";
import type { Issue } from "@/api/types";
import type { Mark } from "@/canvas/model";
import type { Graph } from "@/graph/types";
import { useSettled } from "@/lib/hooks";
import { groupBy } from "@/lib/lists";

const numbers = new WeakMap<Graph, number>();
let graphsSeen = 0;

/** Stands for the graph in a query's key, which is turned into text at every render. */
function numberOf(graph: Graph): number | undefined {
  if (!numbers.has(graph)) numbers.set(graph, ++graphsSeen);
  return numbers.get(graph);
}

const issuesQuery = (workflowId: string, graph: Graph) =>
  queryOptions({
    queryKey: ["issues", workflowId, numberOf(graph)],
    queryFn: async () =>
      (await api("post", "/api/workflows/{}/validate", { ids: [workflowId], body: { graph: { ...graph } } })).issues,
    gcTime: 5000,
  });

/** What stands between a graph and publishing: asked again whenever editing pauses, or at once by `check`. */
export function useIssues(workflowId: string, graph: Graph, enabled: boolean) {
  const settled = useSettled(graph, 400);
  const query = useMemo(() => issuesQuery(workflowId, settled), [workflowId, settled]);
  const { data: issues, error } = useQuery({ ...query, placeholderData: keepPreviousData, enabled });
  // If the check itself fails, publishing will say why.
  const check = () => queries.fetchQuery(issuesQuery(workflowId, graph)).catch(() => []);
  return { issues, error, check };
}

export function issueMarks(issues: Issue[] = []): Map<string, Mark> {
  const byNode = [...groupBy(issues, (issue) => issue.nodeId ?? "")];
  return new Map(
    byNode.map(([id, found]) => [
      id,
      { problem: found.map((issue) => issue.message).join("\n"), problemCount: found.length },
    ]),
  );
}

/** The config key that an issue is about: `statement` for `nodes[2].config.statement`. */
export const keyOfIssue = ({ path }: Issue): string | undefined =>
  /^(?:.*nodes\[\d+\]\.)?config\.([^.[]+)/.exec(path ?? "")?.[1];
