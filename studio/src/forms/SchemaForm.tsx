/** A form from a JSON Schema: a node's config, a run's inputs, a person's answer or a data source. */
import { t } from "@/i18n";
import { asList, asObject, asText, isObject, show, stringify, withKey, type Json, type JsonObject } from "@/lib/json";
import { Field } from "@/ui/Field";
import { Checkboxes, NumberInput, Select, Switch, TextArea, TextInput } from "@/ui/inputs";
import { ConditionBuilder } from "./ConditionBuilder";
import { FieldEditor } from "./FieldEditor";
import { FileInput } from "./FileInput";
import { AddButton, ListRows, NamedRows, RemoveButton } from "./Rows";
import { hasFields, resolve, ScopeContext, useScope, type ControlProps, type FormScope } from "./scope";
import { TextEditor } from "./TextEditor";
import { ValueEditor, yesOrNo } from "./ValueEditor";
import { choiceLabel, helpOf, labelOf } from "./words";
import "./forms.css";

const SECRET = /^(password|token|clientSecret|secrets|headers)$/;
const INPUT_TYPES: Record<string, string> = { date: "date", email: "email", uri: "url" };

const choicesOf = (schema: JsonObject): Json[] => (schema.const === undefined ? asList(schema.enum) : [schema.const]);
const isEmpty = (value: Json | undefined) => value === "" || (Array.isArray(value) && value.length === 0);

function blankFor(schema: JsonObject): Json {
  if (schema.type === "object" && schema.format !== "file") return {};
  return schema.type === "string" || schema["x-expression"] ? "" : schema.type === "boolean" ? false : null;
}

function Choice({ schema, value, onChange, required }: ControlProps) {
  const scope = useScope();
  const choices = choicesOf(schema);
  const options = choices.map((choice) => ({ value: show(choice), label: choiceLabel(show(choice), scope) }));
  const current = value ?? schema.default;
  const placeholder = required || schema.default != null ? undefined : t("Not set");
  const choose = (chosen: string) => onChange(choices.find((choice) => show(choice) === chosen));
  return (
    <Select
      required={required}
      value={current == null ? "" : show(current)}
      options={options}
      placeholder={placeholder}
      onChange={choose}
    />
  );
}

function Words({ schema, path, value, onChange, required }: ControlProps) {
  const { catalog } = useScope();
  const shared = { value: asText(value), onChange, placeholder: asText(schema.default) };
  if (schema["x-expression"]) return <TextEditor {...shared} />;
  if (catalog === "source" && path.some((key) => SECRET.test(String(key))))
    return <TextInput type="password" autoComplete="new-password" {...shared} />;
  const type = INPUT_TYPES[asText(schema.format)];
  return catalog || type ? (
    <TextInput type={type} required={required} {...shared} />
  ) : (
    <TextArea rows={1} required={required} {...shared} />
  );
}

function Items({ schema, path, value, onChange }: ControlProps) {
  const scope = useScope();
  const items = resolve(schema.items, scope.root);
  const choices = choicesOf(items);
  if (choices.length && choices.every((choice) => typeof choice === "string")) {
    const options = choices.map((choice) => ({ value: choice, label: choiceLabel(choice, scope) }));
    return <Checkboxes options={options} value={asList(value).map(show)} onChange={onChange} />;
  }
  return (
    <ListRows items={asList(value)} onChange={onChange} blank={() => blankFor(items)} framed={hasFields(items)}>
      {(item, index) => <Control required {...item} schema={items} path={[...path, index]} />}
    </ListRows>
  );
}

/** One of several objects, told apart by a key. */
function Variants({ schema, path, value, onChange }: ControlProps) {
  const scope = useScope();
  const key = asText(asObject(schema.discriminator).propertyName);
  const variants = asList(schema.oneOf).map((variant) => resolve(variant, scope.root));
  const tags = (variant: JsonObject) => choicesOf(asObject(asObject(variant.properties)[key])).map(show);
  const tag = asText(asObject(value)[key]);
  const chosen = variants.find((variant) => tags(variant).includes(tag));
  const options = variants.flatMap(tags).map((name) => ({ value: name, label: choiceLabel(name, scope) }));
  return (
    <>
      <Select
        value={tag}
        options={options}
        placeholder={t("Not set")}
        onChange={(next) => onChange(next ? { [key]: next } : undefined)}
      />
      {chosen && (
        <div className="framed">
          <Fields schema={chosen} path={path} value={value} onChange={onChange} shows={(name) => name !== key} />
        </div>
      )}
    </>
  );
}

function Group(props: ControlProps) {
  const { value, onChange, required, path } = props;
  if (typeof path.at(-1) === "number") return <Fields {...props} />;
  if (value == null && (!required || path.length > 4)) return <AddButton onClick={() => onChange({})} />;
  return (
    <div className="item framed">
      <div className="grow">
        <Fields {...props} />
      </div>
      {!required && (
        <div className="item-tools">
          <RemoveButton onClick={() => onChange(undefined)} />
        </div>
      )}
    </div>
  );
}

const FITS: Record<string, (value: Json) => boolean> = {
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  number: (value) => typeof value === "number" || typeof value === "bigint",
  integer: (value) => typeof value === "number" || typeof value === "bigint",
  array: Array.isArray,
  object: isObject,
};

function Control(props: ControlProps) {
  const scope = useScope();
  const { schema, value, onChange, path, required } = props;
  const special = scope.special?.(props);
  if (special) return special;
  if (schema.format === "file") return <FileInput {...props} />;
  // A value of the wrong kind is shown as it is, where a typed control would hide it.
  if (value != null && FITS[asText(schema.type)]?.(value) === false) return <ValueEditor {...props} />;
  if (schema["x-condition"]) return <ConditionBuilder {...props} />;
  if (schema["x-schema"]) return <FieldEditor {...props} />;
  if (schema.discriminator) return <Variants {...props} />;
  if (choicesOf(schema).length) return <Choice {...props} />;
  if (hasFields(schema)) return <Group {...props} />;
  switch (schema.type) {
    case "string":
      return <Words {...props} />;
    case "number":
    case "integer":
      return (
        <NumberInput
          required={required}
          placeholder={stringify(schema.default ?? undefined)}
          value={(value ?? undefined) as number | undefined}
          onChange={onChange}
        />
      );
    case "boolean":
      if (schema.default !== null) return <Switch value={(value ?? schema.default) === true} onChange={onChange} />;
      return (
        <Select
          value={String(value ?? "")}
          options={yesOrNo()}
          placeholder={t("Not set")}
          onChange={(chosen) => onChange(chosen ? chosen === "true" : undefined)}
        />
      );
    case "array":
      return <Items {...props} />;
    case "object": {
      const entry = resolve(schema.additionalProperties, scope.root);
      return (
        <NamedRows entries={asObject(value)} onChange={onChange} blank={blankFor(entry) ?? ""}>
          {(item, name) =>
            hasFields(entry) ? (
              <Fields {...item} schema={entry} path={[...path, name]} />
            ) : (
              <Control required {...item} schema={entry} path={[...path, name]} />
            )
          }
        </NamedRows>
      );
    }
    default:
      return <ValueEditor value={value} onChange={onChange} />;
  }
}

interface FieldsProps extends ControlProps {
  shows?: (name: string) => boolean;
  /** Names to put first. */
  order?: string[];
}

export function Fields({ schema, path, value, onChange, shows = () => true, order = [] }: FieldsProps) {
  const scope = useScope();
  const [values, properties] = [asObject(value), asObject(schema.properties)];
  const names = [...new Set([...order.filter((name) => name in properties), ...Object.keys(properties)])].filter(shows);
  return (
    <div className="stack">
      {names.map((name) => {
        const field = resolve(properties[name], scope.root);
        const required = asList(schema.required).includes(name);
        const change = (next: Json | undefined) =>
          onChange(withKey(values, name, !required && isEmpty(next) ? undefined : next));
        const own = Object.hasOwn(values, name) ? values[name] : undefined;
        const control = (
          <Control schema={field} path={[...path, name]} required={required} value={own} onChange={change} />
        );
        const inline = field.type === "boolean" && field.default !== null;
        const problems = path.length ? [] : scope.problemsAt?.(name);
        return (
          <Field
            key={name}
            label={labelOf(name, field, scope)}
            help={helpOf(name, field, scope)}
            required={required && !inline}
            problems={problems}
            inline={inline}
          >
            {control}
          </Field>
        );
      })}
    </div>
  );
}

export function SchemaForm({ scope, ...props }: Omit<FieldsProps, "path"> & { scope?: Partial<FormScope> }) {
  const root = scope?.root ?? props.schema;
  return (
    <ScopeContext value={{ root, ...scope }}>
      <Fields path={[]} {...props} schema={resolve(props.schema, root)} />
    </ScopeContext>
  );
}
