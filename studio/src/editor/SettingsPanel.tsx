import { useState } from "react";
import { SchemaForm } from "@/forms/SchemaForm";
import type { ControlProps } from "@/forms/scope";
import { JsonEditor } from "@/forms/TextEditor";
import { TimeZoneInput } from "@/forms/TimeZoneInput";
import { placed } from "@/graph/layout";
import type { Graph, NodeTypes } from "@/graph/types";
import { t } from "@/i18n";
import { asText, isObject, withKey, type JsonObject } from "@/lib/json";
import { FormDialog } from "@/ui/Dialog";
import { Panel } from "@/ui/Panel";
import type { History } from "./history";

const timezoneControl = ({ path, value, onChange }: ControlProps) =>
  path[0] === "timezone" && <TimeZoneInput value={asText(value)} onChange={onChange} />;

interface Props {
  graph: Graph;
  editable: boolean;
  change: History["change"];
  onClose: () => void;
}

export function SettingsPanel({ graph, schema, editable, change, onClose }: Props & { schema: JsonObject }) {
  return (
    <Panel title={t("Run limits and time zone")} onClose={onClose}>
      <fieldset disabled={!editable}>
        <SchemaForm
          schema={schema}
          scope={{ catalog: "settings", special: timezoneControl }}
          value={graph.settings}
          onChange={(settings) => change((now) => withKey(now, "settings", settings), "settings")}
        />
      </fieldset>
    </Panel>
  );
}

export function SourceDialog({ graph, types, editable, change, onClose }: Props & { types: NodeTypes }) {
  const [value, setValue] = useState<unknown>(graph);
  const [isJson, setIsJson] = useState(true);
  const apply = () => {
    if (!isObject(value) || !Array.isArray(value.nodes))
      throw new Error(t("A graph is an object with a list of nodes."));
    change(() => placed(value as unknown as Graph, types));
  };
  return (
    <FormDialog
      size="full"
      title={t("The graph as JSON")}
      action={t("Apply")}
      disabled={!editable || !isJson}
      onSubmit={apply}
      onClose={onClose}
    >
      <fieldset className="whole-editor grow" disabled={!editable}>
        <JsonEditor label="JSON" value={value} onChange={setValue} onValidity={setIsJson} />
      </fieldset>
    </FormDialog>
  );
}
