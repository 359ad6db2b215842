import { TriangleAlert } from "lucide-react";
import type { Issue } from "@/api/types";
import { nodeTitle } from "@/canvas/appearance";
import type { Graph, NodeTypes } from "@/graph/types";
import { places } from "@/graph/walk";
import { labelOf } from "@/forms/words";
import { t } from "@/i18n";
import { keyOfIssue } from "./issues";

export function IssueList({
  issues,
  graph,
  types,
  onPick,
}: {
  issues: Issue[];
  graph: Graph;
  types: NodeTypes;
  onPick: (nodeId?: string) => void;
}) {
  return (
    <div className="stack tight">
      {issues.map((issue, index) => {
        const [node, key] = [places(graph).get(issue.nodeId ?? "")?.node, keyOfIssue(issue)];
        return (
          <button key={index} type="button" className="issue" onClick={() => onPick(node?.id)}>
            <TriangleAlert aria-hidden />
            <span className="grow">
              <span className="strong">{node ? nodeTitle(node, types) : t("Workflow")}</span>
              <span className="muted">
                {" "}
                {node
                  ? key && `· ${labelOf(key, {}, { root: {}, catalog: node.type })}`
                  : issue.path && `· ${issue.path}`}
              </span>
              <br />
              {issue.message}
            </span>
          </button>
        );
      })}
    </div>
  );
}
