/** The config fields that deserve better than their schema's control, chosen by name. */
import type { ReactNode } from "react";
import { blankComparison, ConditionBuilder } from "@/forms/ConditionBuilder";
import { ListRows, refuseTaken } from "@/forms/Rows";
import { resolve, useScope, type ControlProps } from "@/forms/scope";
import { LongTextEditor } from "@/forms/TextEditor";
import { ValueEditor } from "@/forms/ValueEditor";
import { labelOf } from "@/forms/words";
import type { Graph, GraphNode } from "@/graph/types";
import { places, reach } from "@/graph/walk";
import { t } from "@/i18n";
import { asList, asObject, asText, isObject, withKey, type Json } from "@/lib/json";
import { freeName } from "@/lib/lists";
import { Checkboxes, NameInput, Select, TextInput } from "@/ui/inputs";
import { AgentPicker, ChildInputs, ChildPicker, ModelPicker, SkillPicker, SourcePicker, SqlEditor } from "./pickers";

const LONG_TEXTS = ["promptTemplate", "systemPrompt", "template", "prompt"];
const USUALLY_FIELDS = ["values", "inputs", "query", "headers"];

function Branches({ value, onChange }: ControlProps) {
  const ports = asList(value).map((branch) => asText(asObject(branch).port));
  return (
    <ListRows
      framed
      items={asList(value)}
      onChange={onChange}
      addLabel={t("Add a branch")}
      blank={() => ({ port: freeName("branch", ports), when: blankComparison() })}
    >
      {(item) => {
        const branch = asObject(item.value);
        return (
          <div className="stack tight">
            <div className="row branch-name">
              <NameInput
                className="input key-name"
                label={t("Port")}
                value={asText(branch.port)}
                refuse={refuseTaken([...ports, "else"])}
                onChange={(port) => item.onChange({ ...branch, port })}
              />
            </div>
            <ConditionBuilder required value={branch.when} onChange={(when) => item.onChange({ ...branch, when })} />
          </div>
        );
      }}
    </ListRows>
  );
}

function Actions({ value, onChange }: ControlProps) {
  const actions = asList(value ?? ["submit"]);
  return (
    <ListRows
      items={actions}
      onChange={onChange}
      addLabel={t("Add an action")}
      blank={() => freeName("action", actions.map(asText))}
    >
      {(item) => (
        <NameInput
          className="input mono"
          label={t("Action")}
          value={asText(item.value)}
          refuse={refuseTaken(actions)}
          onChange={item.onChange}
        />
      )}
    </ListRows>
  );
}

/** A request has one body, of one of the kinds that its schema lists. */
function RequestBody({ schema, value, onChange }: ControlProps) {
  const scope = useScope();
  const [kind = "", content] = Object.entries(asObject(value))[0] ?? [];
  const options = Object.keys(asObject(schema.properties)).map((name) => ({
    value: name,
    label: labelOf(name, {}, scope),
  }));
  const choose = (next: string) =>
    onChange(next ? { [next]: next === "text" ? asText(content) : isObject(content) ? content : {} } : undefined);
  return (
    <>
      <Select value={kind} options={options} placeholder={t("None")} onChange={choose} />
      {kind && (
        <ValueEditor
          long
          label={labelOf(kind, {}, scope)}
          value={content}
          onChange={(next) => onChange({ [kind]: next })}
        />
      )}
    </>
  );
}

function RetriedErrors({ schema, value, onChange }: ControlProps) {
  const codes = asList(resolve(asObject(asList(schema.anyOf)[0]).items, useScope().root).enum).map(asText);
  const modes = [
    { value: "any", label: t("Any error") },
    { value: "listed", label: t("Chosen errors") },
  ];
  const choose = (mode: string) => onChange(mode === "listed" ? ["WORKFLOW_TIMEOUT"] : mode || undefined);
  return (
    <>
      <Select
        value={Array.isArray(value) ? "listed" : asText(value)}
        options={modes}
        placeholder={t("Those marked retryable")}
        onChange={choose}
      />
      {Array.isArray(value) && (
        <Checkboxes
          options={codes.map((code) => ({ value: code, label: code.replace("WORKFLOW_", "") }))}
          value={value.map(asText)}
          onChange={onChange}
        />
      )}
    </>
  );
}

const CELL_FORMATS = ["text", "number:0", "number:2", "percent:1", "date:%Y-%m-%d", "#,##0.00"];

function Columns({ value, onChange }: ControlProps) {
  return (
    <ListRows items={asList(value)} onChange={onChange} addLabel={t("Add a column")} blank={() => ({ key: "" })}>
      {(item) => {
        const column = asObject(item.value);
        const cell = (key: string, label: string, suggestions?: string[]) => (
          <TextInput
            label={label}
            placeholder={label}
            suggestions={suggestions}
            value={asText(column[key])}
            onChange={(text) => item.onChange(withKey(column, key, text || undefined))}
          />
        );
        return (
          <div className="item">
            {cell("key", t("Key"))}
            {cell("title", t("Heading"))}
            {cell("format", t("Format"), CELL_FORMATS)}
          </div>
        );
      }}
    </ListRows>
  );
}

/** The `:name` marks of a statement, outside its strings and comments. */
function parametersOf(statement: Json | undefined): string[] {
  const marks = asText(statement).matchAll(/'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\/|::|:([\p{L}_][\p{L}\p{N}_]*)/gu);
  return [...new Set([...marks].flatMap((mark) => mark[1] ?? []))];
}

export function specialControl(control: ControlProps, node: GraphNode, graph: Graph): ReactNode {
  const { path, value, onChange } = control;
  const config = asObject(node.config);
  const text = { value: asText(value), onChange };
  const name = path.join(".").replace(/^repair\./, "");
  if (LONG_TEXTS.includes(name)) return <LongTextEditor {...text} />;
  switch (name) {
    case "agentId":
      return <AgentPicker {...control} />;
    case "model":
      return <ModelPicker {...control} />;
    case "skill":
    case "skills":
      return <SkillPicker {...control} many={name === "skills"} />;
    case "dataSourceId":
    case "credentialRef":
      return <SourcePicker {...control} http={node.type === "http"} />;
    case "versionId":
      return <ChildPicker {...control} />;
    case "statement":
      return <SqlEditor {...text} sourceId={asText(config.dataSourceId)} />;
    case "source":
      return <LongTextEditor language="python" {...text} />;
    case "content":
      return <ValueEditor long={!["csv", "xlsx", "json"].includes(asText(config.format))} {...control} />;
    case "body":
      return Object.keys(asObject(value)).length > 1 ? undefined : <RequestBody {...control} />;
    case "retry.on":
      return <RetriedErrors {...control} />;
    case "parallelism":
      return <ValueEditor usual="number" {...control} />;
    case "branches":
      return <Branches {...control} />;
    case "actions":
      return <Actions {...control} />;
    case "columns":
      return value == null || (Array.isArray(value) && value.every(isObject)) ? <Columns {...control} /> : undefined;
    case "parameters":
      return <ValueEditor usual="object" fixed wanted={parametersOf(config.statement)} {...control} />;
    case "bodyEntry": {
      const upstream = reach(places(graph).get(node.id)?.body ?? graph, node.id, "upstream");
      return (
        <Select
          {...text}
          options={[...upstream]
            .filter((id) => places(graph).get(id)?.node.type !== "start")
            .map((id) => ({ value: id, label: id }))}
        />
      );
    }
  }
  if (node.type === "subworkflow" && name === "inputs")
    return <ChildInputs {...control} versionId={asText(config.versionId)} />;
  const wanted = node.type === "output" ? Object.keys(asObject(graph.outputSchema?.properties)) : [];
  return USUALLY_FIELDS.includes(name) ? <ValueEditor usual="object" wanted={wanted} {...control} /> : undefined;
}
