import type { Issue } from "@/api/types";
import { RemoveButton } from "@/forms/Rows";
import { SchemaForm } from "@/forms/SchemaForm";
import type { ControlProps, FormScope } from "@/forms/scope";
import { referencesFrom, spellOut } from "@/graph/references";
import type { Graph, GraphNode, NodeTypes } from "@/graph/types";
import { t } from "@/i18n";
import { asObject, withKey, type JsonObject } from "@/lib/json";
import { Section } from "@/ui/Field";
import { Segmented } from "@/ui/inputs";
import { Note } from "@/ui/States";
import { FIRST, sectionOf } from "./configRules";
import { keyOfIssue } from "./issues";
import { specialControl } from "./specialControls";

interface Props {
  graph: Graph;
  node: GraphNode;
  types: NodeTypes;
  filters: Record<string, string>;
  issues: Issue[];
  onChange: (config: JsonObject) => void;
  /** Goes after the main fields. */
  children?: React.ReactNode;
}

/** A transform makes either values or a text. */
function TransformMode({ config, onChange }: { config: JsonObject; onChange: Props["onChange"] }) {
  const { values: _values, template, format: _format, showToRunner: _shown, ...rest } = config;
  const mode = template == null ? "values" : "template";
  const options = [
    { value: "values", label: t("Values") },
    { value: "template", label: t("Text template") },
  ];
  return (
    <Segmented
      label={t("What to make")}
      value={mode}
      options={options}
      onChange={(next) => next !== mode && onChange({ ...rest, [next]: next === "values" ? {} : "" })}
    />
  );
}

export function ConfigForm({ graph, node, types, filters, issues, onChange, children }: Props) {
  const config = asObject(node.config);
  const published = types.get(node.type)?.configSchema ?? {};
  // An emptied template must stay, or the form would turn into the other one.
  const schema = node.type === "transform" ? { ...published, required: ["template"] } : published;
  const keys = Object.keys(asObject(schema.properties));
  const isShown = (key = "") => keys.includes(key) && sectionOf(key, node) !== undefined;
  const scope: Partial<FormScope> = {
    catalog: node.type,
    completions: { references: () => spellOut(referencesFrom(graph, types, node.id)), filters },
    problemsAt: (key) => issues.filter((issue) => keyOfIssue(issue) === key).map((issue) => issue.message),
    special: (control: ControlProps) => specialControl(control, node, graph),
  };
  const part = (section: string) => (
    <SchemaForm
      schema={schema}
      scope={scope}
      order={node.type === "condition" ? ["todo"] : FIRST}
      shows={(key) => sectionOf(key, node) === section}
      value={config}
      onChange={(next) => onChange(asObject(next))}
    />
  );
  const folded = (section: string, title: string) => {
    const own = keys.filter((key) => sectionOf(key, node) === section);
    const open = own.some((key) => scope.problemsAt?.(key).length) || undefined;
    return (
      own.length > 0 && (
        <Section title={title} open={open} count={own.filter((key) => config[key] != null).length}>
          {part(section)}
        </Section>
      )
    );
  };
  return (
    <>
      {issues
        .filter((issue) => !isShown(keyOfIssue(issue)))
        .map((issue, index) => (
          <Note key={index} tone="warning">
            {issue.message}
          </Note>
        ))}
      {Object.keys(config)
        .filter((key) => types.has(node.type) && !keys.includes(key))
        .map((key) => (
          <div key={key} className="row connection">
            <code className="grow ellipsis">{key}</code>
            <RemoveButton onClick={() => onChange(withKey(config, key, undefined))} />
          </div>
        ))}
      {node.type === "transform" && <TransformMode config={config} onChange={onChange} />}
      {keys.some((key) => sectionOf(key, node) === "main") && part("main")}
      {children}
      {folded("more", t("More options"))}
      {folded("failure", t("Timeouts, retries and errors"))}
    </>
  );
}
