/** Edits a JSON Schema as a list of fields. Keywords that it has no control for are kept, and can be edited as JSON. */
import { ArrowUp, ChevronDown, ChevronRight, Code } from "lucide-react";
import { useState } from "react";
import { t, type Text } from "@/i18n";
import { asList, asObject, asText, fromEntries, isObject, renameKey, show, withKey, type JsonObject } from "@/lib/json";
import { freeName, swapped } from "@/lib/lists";
import { Button, IconButton } from "@/ui/Button";
import { Field } from "@/ui/Field";
import { Checkbox, NameInput, NumberInput, Select, Switch, TextInput } from "@/ui/inputs";
import { AddButton, ListRows, RemoveButton, refuseTaken } from "./Rows";
import type { ValueProps } from "./scope";
import { JsonEditor } from "./TextEditor";

const SHAPES: Record<string, [Text, JsonObject]> = {
  string: ["Text", { type: "string" }],
  number: ["Number", { type: "number" }],
  integer: ["Whole number", { type: "integer" }],
  boolean: ["Yes or no", { type: "boolean" }],
  choice: ["Choice", { type: "string", enum: ["a", "b"] }],
  date: ["Date", { type: "string", format: "date" }],
  file: ["File", { type: "object", format: "file" }],
  array: ["List", { type: "array", items: { type: "string" } }],
  object: ["Fields", { type: "object", properties: {} }],
  any: ["Anything", {}],
};

interface Props {
  schema: JsonObject;
  onChange: (schema: JsonObject) => void;
}

function shapeOf({ type, format, enum: choices }: JsonObject): string {
  if (format === "file" || format === "date") return format;
  if (choices && (type ?? "string") === "string") return "choice";
  return type === undefined ? "any" : show(type);
}

function ShapeSelect({ schema, onChange, label }: Props & { label?: string }) {
  const options = Object.entries(SHAPES).map(([value, [name]]) => ({ value, label: t(name) }));
  const reshape = (shape: string) =>
    onChange({ ...SHAPES[shape]?.[1], title: schema.title, description: schema.description });
  return <Select label={label} value={shapeOf(schema)} options={options} onChange={reshape} />;
}

/** What a choice, a list or a group needs beyond its kind. */
function Contents({ schema, onChange }: Props) {
  const shape = shapeOf(schema);
  if (shape === "object") return <Fields schema={schema} onChange={onChange} />;
  if (shape === "choice")
    return (
      <ListRows
        items={asList(schema.enum)}
        onChange={(choices) => onChange({ ...schema, enum: choices })}
        blank={() => ""}
        addLabel={t("Add a choice")}
      >
        {(item, index) => (
          <TextInput
            label={t("Item %{number}", { number: index + 1 })}
            value={show(item.value)}
            onChange={item.onChange}
          />
        )}
      </ListRows>
    );
  if (shape !== "array") return null;
  const items = {
    schema: asObject(schema.items),
    onChange: (next: JsonObject) => onChange({ ...schema, items: next }),
  };
  return (
    <>
      <Field label={t("Each item is")}>
        <ShapeSelect {...items} />
      </Field>
      <Contents {...items} />
    </>
  );
}

function Default({ schema, onChange }: Props) {
  const [shape, value] = [shapeOf(schema), schema.default];
  const set = (next: unknown) => onChange(withKey(schema, "default", next === "" ? undefined : next));
  const isNumber = typeof value === "number" || typeof value === "bigint";
  if (!["string", "date", "choice", "number", "integer", "boolean"].includes(shape)) return null;
  return (
    <Field label={t("Default")}>
      {shape === "boolean" ? (
        <Switch value={value === true} onChange={set} />
      ) : schema.type === "number" || schema.type === "integer" ? (
        <NumberInput value={isNumber ? value : undefined} onChange={set} />
      ) : (
        <TextInput
          type={shape === "date" ? "date" : "text"}
          value={asText(value)}
          onChange={set}
          suggestions={asList(schema.enum).map(show)}
        />
      )}
    </Field>
  );
}

function FieldRow({ name, schema, onChange }: Props & { name: string }) {
  const [open, setOpen] = useState(false);
  const properties = asObject(schema.properties);
  const [names, required, field] = [Object.keys(properties), asList(schema.required), asObject(properties[name])];
  const place = names.indexOf(name);
  const update = (next: JsonObject, needed = required) =>
    onChange(withKey({ ...schema, properties: next }, "required", needed.length ? needed : undefined));
  const own = { schema: field, onChange: (next: JsonObject) => update(withKey(properties, name, next)) };
  const others = required.filter((other) => other !== name);
  const words = (key: string) => (
    <TextInput value={asText(field[key])} onChange={(text) => own.onChange(withKey(field, key, text || undefined))} />
  );
  return (
    <div className="framed stack tight" role="group" aria-label={name}>
      <div className="item field-row">
        <NameInput
          className="input mono"
          label={t("Field name")}
          value={name}
          refuse={refuseTaken(names)}
          onChange={(to) =>
            update(
              renameKey(properties, name, to),
              required.map((other) => (other === name ? to : other)),
            )
          }
        />
        <ShapeSelect label={t("Field type")} {...own} />
        <RemoveButton onClick={() => update(withKey(properties, name, undefined), others)} />
      </div>
      <Contents {...own} />
      <div className="row">
        <Checkbox
          label={t("Required")}
          value={required.includes(name)}
          onChange={(on) => update(properties, on ? [...others, name] : others)}
        />
        <span className="grow" />
        <Button
          small
          kind="ghost"
          icon={open ? ChevronDown : ChevronRight}
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          {t("Details")}
        </Button>
        {place > 0 && (
          <IconButton
            small
            icon={ArrowUp}
            label={t("Move up")}
            onClick={() => update(fromEntries(swapped(Object.entries(properties), place, place - 1)))}
          />
        )}
      </div>
      {open && (
        <>
          <Field label={t("Label")}>{words("title")}</Field>
          <Field label={t("Description")}>{words("description")}</Field>
          <Default {...own} />
        </>
      )}
    </div>
  );
}

function Fields({ schema, onChange }: Props) {
  const properties = asObject(schema.properties);
  const names = Object.keys(properties);
  const add = () =>
    onChange({
      type: "object",
      ...schema,
      properties: withKey(properties, freeName("field", names), { type: "string" }),
    });
  return (
    <div className="stack tight">
      {names.map((name, index) => (
        <FieldRow key={index} name={name} schema={schema} onChange={onChange} />
      ))}
      <AddButton label={t("Add a field")} onClick={add} />
    </div>
  );
}

export function FieldEditor({ value, onChange }: ValueProps) {
  const [asJson, setAsJson] = useState(false);
  return (
    <div className="stack tight with-corner">
      {asJson ? (
        <JsonEditor value={value ?? {}} onChange={(next) => isObject(next) && onChange(next)} />
      ) : (
        <Fields schema={asObject(value)} onChange={onChange} />
      )}
      <IconButton
        small
        className="corner"
        icon={Code}
        label={t("Edit as JSON")}
        aria-pressed={asJson}
        onClick={() => setAsJson(!asJson)}
      />
    </div>
  );
}
