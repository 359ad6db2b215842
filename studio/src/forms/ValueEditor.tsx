/** Any JSON value, built without writing JSON. */
import { Ban, Hash, List, ListTree, ToggleLeft, Type, type LucideIcon } from "lucide-react";
import { useState } from "react";
import { t, type Text } from "@/i18n";
import { asList, asObject, asText, isObject, parseNumber, type Json } from "@/lib/json";
import { IconButton } from "@/ui/Button";
import { NumberInput, Select, TextArea } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { ListRows, NamedRows } from "./Rows";
import { useScope, type ValueProps } from "./scope";
import { LongTextEditor, TextEditor } from "./TextEditor";

const KINDS = {
  text: [Type, "Text", (value) => (typeof value === "object" ? "" : String(value ?? ""))],
  number: [Hash, "Number", (value) => parseNumber(asText(value)) ?? 0],
  boolean: [ToggleLeft, "Yes or no", (value) => value !== "false"],
  object: [ListTree, "Fields", () => ({})],
  list: [List, "List", (value) => (asText(value) ? [asText(value)] : [])],
  null: [Ban, "Nothing (null)", () => null],
} satisfies Record<string, [LucideIcon, Text, (from: Json | undefined) => Json]>;

type Kind = keyof typeof KINDS;

function kindOf(value: Json): Kind {
  if (value === null) return "null";
  if (Array.isArray(value)) return "list";
  if (isObject(value)) return "object";
  return typeof value === "string" ? "text" : typeof value === "boolean" ? "boolean" : "number";
}

export const yesOrNo = () => [
  { value: "true", label: t("Yes") },
  { value: "false", label: t("No") },
];

interface Props extends ValueProps {
  label?: string;
  placeholder?: string;
  /** What an unset value is offered as. */
  usual?: Kind;
  /** No other kind is offered. */
  fixed?: boolean;
  long?: boolean;
  wanted?: string[];
}

function Inner({ kind, usual, value, onChange, label, placeholder, long, wanted }: Props & { kind: Kind }) {
  const { completions } = useScope();
  switch (kind) {
    case "text": {
      const Editor = completions ? (long ? LongTextEditor : TextEditor) : TextArea;
      return <Editor label={label} placeholder={placeholder} value={asText(value)} onChange={onChange} />;
    }
    case "number":
      return <NumberOrKeep optional={usual === "number"} label={label} value={value} onChange={onChange} />;
    case "boolean":
      return (
        <Select
          label={label}
          value={String(value)}
          options={yesOrNo()}
          onChange={(chosen) => onChange(chosen === "true")}
        />
      );
    case "null":
      return <div className="input mono faint">null</div>;
    case "list":
      return (
        <ListRows items={asList(value)} onChange={onChange} blank={() => ""}>
          {(item, index) => <ValueEditor {...item} label={t("Item %{number}", { number: index + 1 })} />}
        </ListRows>
      );
    case "object":
      return (
        <NamedRows entries={asObject(value)} onChange={onChange} blank="" wanted={wanted}>
          {(item, name) => <ValueEditor {...item} label={name} />}
        </NamedRows>
      );
  }
}

/** While the box holds no number, as between "-" and "-1", the value stays what it was. */
function NumberOrKeep({ value, onChange, label, optional }: Props & { optional: boolean }) {
  const [blank, setBlank] = useState(false);
  const change = (next: number | bigint | undefined) => {
    setBlank(next === undefined);
    if (next !== undefined || optional) onChange(next);
  };
  return (
    <NumberInput
      label={label}
      value={blank ? undefined : (value as number | bigint)}
      onChange={change}
      onBlur={() => setBlank(false)}
    />
  );
}

export function ValueEditor({ usual = "text", fixed, ...props }: Props) {
  const { value, onChange } = props;
  const kind = value === undefined ? usual : kindOf(value);
  if (fixed && kind === usual) return <Inner kind={kind} usual={usual} {...props} />;
  const items = Object.entries(KINDS).map(([other, [icon, name, convert]]) => ({
    icon,
    label: t(name),
    checked: other === kind,
    onSelect: () => other === kind || onChange(convert(value)),
  }));
  return (
    <div className="item">
      <div className="grow">
        <Inner kind={kind} usual={usual} {...props} />
      </div>
      <Menu
        items={items}
        trigger={
          <IconButton small icon={KINDS[kind][0]} label={t("Kind of value: %{kind}", { kind: t(KINDS[kind][1]) })} />
        }
      />
    </div>
  );
}
