/** A node's edges as a form: the way to wire it from the keyboard, and to reach an edge that cannot be drawn. */
import { ArrowLeft, ArrowRight } from "lucide-react";
import { nodeTitle } from "@/canvas/appearance";
import { RemoveButton } from "@/forms/Rows";
import { connect, connectable, edgeBetween, remove } from "@/graph/edit";
import { MAIN, drawnPorts } from "@/graph/ports";
import type { Edge, Graph, NodeTypes } from "@/graph/types";
import { allEdges, edgeKey, places, type Place } from "@/graph/walk";
import { t } from "@/i18n";
import { Field } from "@/ui/Field";
import { Select } from "@/ui/inputs";
import type { History } from "./history";

export function Connections({
  graph,
  types,
  place: { node },
  change,
}: {
  graph: Graph;
  types: NodeTypes;
  place: Place;
  change: History["change"];
}) {
  const edges = allEdges(graph);
  const [incoming, outgoing] = [
    edges.filter((edge) => edge.target === node.id),
    edges.filter((edge) => edge.source === node.id),
  ];
  const titleOf = (id: string) => {
    const other = places(graph).get(id)?.node;
    const title = other ? nodeTitle(other, types) : t("missing node");
    return title.toLowerCase() === id ? title : `${title} (${id})`;
  };
  const row = (edge: Edge, index: number) => (
    <div key={index} className="row connection">
      {edge.source === node.id ? <ArrowRight aria-hidden /> : <ArrowLeft aria-hidden />}
      <span className="grow ellipsis">{titleOf(edge.source === node.id ? edge.target : edge.source)}</span>
      <RemoveButton onClick={() => change((now) => remove(now, [edgeKey(edge)]))} />
    </div>
  );
  return (
    <>
      {incoming.length > 0 && <Field label={t("Comes after")}>{incoming.map(row)}</Field>}
      {drawnPorts(node, types, outgoing).map((port) => (
        <Field key={port} label={port ? t("On “%{port}”, leads to", { port }) : t("Leads to")}>
          {outgoing.filter((edge) => (edge.sourcePort ?? MAIN) === port).map(row)}
          <Select
            value=""
            placeholder={t("Connect to…")}
            options={connectable(graph, node.id, port).map((id) => ({ value: id, label: titleOf(id) }))}
            onChange={(target) => change((now) => connect(now, edgeBetween(node.id, port, target)))}
          />
        </Field>
      ))}
    </>
  );
}
