import { Copy, LogIn, LogOut, Trash2 } from "lucide-react";
import type { Issue } from "@/api/types";
import { NodeIcon, nodeTitle, typeHelp, typeTitle } from "@/canvas/appearance";
import { FieldEditor } from "@/forms/FieldEditor";
import { refuseTaken } from "@/forms/Rows";
import { JsonEditor } from "@/forms/TextEditor";
import { configure, updateNode } from "@/graph/edit";
import { fitsInBody, rehome } from "@/graph/insert";
import { NODE_ID, rename } from "@/graph/rename";
import type { Graph, NodeTypes } from "@/graph/types";
import { isContainer, nodesOf, places, type Place } from "@/graph/walk";
import { t } from "@/i18n";
import { asText, isObject, withKey } from "@/lib/json";
import { Field, Section } from "@/ui/Field";
import { NameInput, TextArea, TextInput } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { Panel } from "@/ui/Panel";
import { ConfigForm } from "./ConfigForm";
import { Connections } from "./Connections";
import type { History } from "./history";
import type { Commands } from "./shortcuts";

interface Props {
  graph: Graph;
  place: Place;
  types: NodeTypes;
  filters: Record<string, string>;
  issues: Issue[];
  editable: boolean;
  change: History["change"];
  commands: Commands;
  onSelect: (ids: string[]) => void;
}

export function Inspector({ graph, place, types, filters, issues, editable, change, commands, onSelect }: Props) {
  const { node, parent, body } = place;
  const { id } = node;
  const setOwn = (key: string) => (text: string) =>
    change((now) => updateNode(now, id, (old) => withKey(old, key, text || undefined)), `${id} ${key}`);
  const setId = (to: string) => {
    change((now) => rename(now, new Map([[id, to]])));
    onSelect([to]);
  };
  const refuseId = (to: string) =>
    NODE_ID.test(to) ? refuseTaken([...places(graph).keys()])(to) : t("Use letters, digits, _ and - only.");
  const schemaField = (key: "inputSchema" | "outputSchema", label: string, help: string) => (
    <Field label={label} help={help}>
      <FieldEditor value={graph[key]} onChange={(schema) => change((now) => withKey(now, key, schema), key)} />
    </Field>
  );
  const containers = fitsInBody(node.type) ? nodesOf(body).filter((other) => isContainer(other) && other !== node) : [];
  const menu = [
    { icon: Copy, label: t("Duplicate"), onSelect: commands.duplicate },
    ...containers.map((container) => ({
      icon: LogIn,
      label: t("Move into “%{name}”", { name: nodeTitle(container, types) }),
      onSelect: () => change((now) => rehome(now, types, id, container.id)),
    })),
    parent && {
      icon: LogOut,
      label: t("Move out of “%{name}”", { name: nodeTitle(parent.node, types) }),
      onSelect: () => change((now) => rehome(now, types, id, parent.parent?.node.id)),
    },
    { icon: Trash2, label: t("Delete"), danger: true, apart: true, onSelect: commands.remove },
  ];
  return (
    <Panel
      title={typeTitle(node.type, types)}
      icon={<NodeIcon type={node.type} />}
      actions={editable && <Menu items={menu} />}
      onClose={commands.deselect}
    >
      <p className="muted fine">{typeHelp(node.type, types)}</p>
      <fieldset className="stack" disabled={!editable}>
        <div className="pair">
          <Field label={t("Title")}>
            <TextInput
              value={asText(node.name)}
              placeholder={nodeTitle({ ...node, name: null }, types)}
              onChange={setOwn("name")}
            />
          </Field>
          <Field label={t("Id")}>
            <NameInput className="input mono" value={id} refuse={refuseId} onChange={setId} />
          </Field>
        </div>
        <ConfigForm
          {...{ graph, node, types, filters, issues }}
          onChange={(config) => change((now) => configure(now, id, config), id)}
        >
          {node.type === "start" &&
            schemaField(
              "inputSchema",
              t("Inputs"),
              t("What a run is given. Other nodes read these as `{{ inputs.name }}`."),
            )}
          {node.type === "output" &&
            schemaField("outputSchema", t("Output fields"), t("Optional. A run whose output does not fit them fails."))}
        </ConfigForm>
        <Section title={t("Connections")}>
          <Connections {...{ graph, types, place, change }} />
        </Section>
        <Section title={t("Notes")} count={node.description ? 1 : 0}>
          <TextArea rows={3} label={t("Notes")} value={asText(node.description)} onChange={setOwn("description")} />
        </Section>
        <Section title={t("Edit as JSON")} open={!types.has(node.type)}>
          <JsonEditor
            label="JSON"
            value={node.config ?? {}}
            onChange={(config) =>
              isObject(config) && change((now) => updateNode(now, id, (old) => ({ ...old, config })), id)
            }
          />
        </Section>
      </fieldset>
    </Panel>
  );
}
