import { useNodeRender, WorkflowPortRender, type WorkflowNodeEntity } from "@flowgram.ai/free-layout-editor";
import clsx from "clsx";
import { TriangleAlert } from "lucide-react";
import { memo, useEffect, useReducer } from "react";
import { declaredPorts } from "@/graph/ports";
import { namedPorts, type Card } from "@/graph/scene";
import type { NodeTypes } from "@/graph/types";
import { bodyOf, isContainer, nodesOf } from "@/graph/walk";
import { t } from "@/i18n";
import { StatusIcon } from "@/ui/Status";
import { NodeIcon, nodeSummary, nodeTitle } from "./appearance";
import { keyOf } from "./drawing";
import { useCanvas, type Mark } from "./model";

interface Props extends Mark, Pick<Card, "node"> {
  entity: WorkflowNodeEntity;
  types: NodeTypes;
  /** As JSON, so that an unchanged card is not drawn again. */
  portNames: string;
  selected: boolean;
}

/** A container's size follows its contents while they are dragged. */
function useSize(entity: WorkflowNodeEntity) {
  const [, refresh] = useReducer((version: number) => version + 1, 0);
  useEffect(() => {
    if (entity.flowNodeType !== "container") return undefined;
    const listener = entity.transform.onDataChange(refresh);
    return () => listener.dispose();
  }, [entity]);
  const { width, height } = entity.transform.bounds;
  return { width, height };
}

const Drawn = memo(function Drawn({
  entity,
  node,
  types,
  portNames,
  selected,
  status,
  change,
  caption,
  problem,
  problemCount,
}: Props) {
  const { startDrag, selectNode, ports, readonly } = useNodeRender(entity);
  const size = useSize(entity);
  const declared = declaredPorts(node, types);
  const title = nodeTitle(node, types);
  const container = isContainer(node);
  return (
    <>
      <div
        className={clsx("card", { container, selected, invalid: problem })}
        style={container ? size : undefined}
        data-node={node.id}
        data-status={status}
        data-change={change}
        role="button"
        tabIndex={0}
        aria-label={title}
        aria-pressed={selected}
        draggable={!readonly}
        onDragStart={startDrag}
        onClick={selectNode}
      >
        <div className="card-head">
          <NodeIcon type={node.type} />
          <div className="grow">
            <div className="card-title ellipsis" title={title}>
              {title}
            </div>
            <div className="card-summary ellipsis">{nodeSummary(node, types)}</div>
          </div>
          {status && <StatusIcon status={status} />}
          {problemCount && (
            <span className="card-problems" title={problem}>
              <TriangleAlert aria-hidden />
              {problemCount}
            </span>
          )}
        </div>
        {namedPorts(JSON.parse(portNames) as string[]).map((port) => (
          <div
            key={port}
            className={clsx("card-port", (port === "error" || !declared.includes(port)) && "alarming")}
            data-port={port}
          >
            <span className="ellipsis">{port}</span>
          </div>
        ))}
        {container && (
          <div className="card-well">
            {nodesOf(bodyOf(node)).length === 0 && t("Drop the steps for each item here")}
          </div>
        )}
        {caption && <div className="card-caption">{caption}</div>}
        {status === "failed" && problem && (
          <div className="card-error" title={problem}>
            <span>{problem}</span>
          </div>
        )}
      </div>
      {ports.map((port) => (
        <WorkflowPortRender key={port.id} entity={port} className={`port-${port.portType}`} />
      ))}
    </>
  );
});

export function NodeCard({ node: entity }: { node: WorkflowNodeEntity }) {
  const { scene, types, marks, selected } = useCanvas();
  const card = scene.cards.get(keyOf(entity.id));
  if (!card || entity.disposed) return null;
  const { node, ports } = card;
  return (
    <Drawn
      {...{ entity, node, types }}
      portNames={JSON.stringify(ports)}
      selected={!!selected?.includes(node.id)}
      {...marks?.get(node.id)}
    />
  );
}
