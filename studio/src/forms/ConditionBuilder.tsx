import { t, type Text } from "@/i18n";
import { asList, asObject, asText, withKey, type Json, type JsonObject } from "@/lib/json";
import { without } from "@/lib/lists";
import { Checkbox, Select } from "@/ui/inputs";
import { AddButton, RemoveButton } from "./Rows";
import type { ValueProps } from "./scope";
import { ValueEditor } from "./ValueEditor";

const OPERATORS: Record<string, Text> = {
  eq: "equals",
  ne: "does not equal",
  true: "is true",
  false: "is false",
  gt: "is greater than",
  gte: "is at least",
  lt: "is less than",
  lte: "is at most",
  contains: "contains",
  not_contains: "does not contain",
  in: "is one of",
  starts_with: "starts with",
  ends_with: "ends with",
  empty: "is empty",
  not_empty: "is not empty",
};
const ONE_SIDED = ["true", "false", "empty", "not_empty"];

export const blankComparison = (): JsonObject => ({ left: "", op: "eq", right: "" });

/** "is true" and "is false" are `eq` with a boolean on the right. */
function withOperator(comparison: JsonObject, op: string): JsonObject {
  if (op === "true" || op === "false") return { ...comparison, op: "eq", right: op === "true" };
  if (ONE_SIDED.includes(op)) return withKey({ ...comparison, op }, "right", undefined);
  const right = typeof comparison.right === "boolean" ? "" : (comparison.right ?? "");
  return { ...comparison, op, right: op === "in" && right === "" ? [""] : right };
}

function Comparison({ value, onChange }: { value: JsonObject; onChange: (value: Json) => void }) {
  const op = value.op === "eq" && typeof value.right === "boolean" ? String(value.right) : asText(value.op);
  const options = Object.entries(OPERATORS).map(([name, words]) => ({ value: name, label: t(words) }));
  return (
    <div className="stack tight">
      <ValueEditor
        label={t("Value to test")}
        placeholder={t("Value to test")}
        value={value.left}
        onChange={(left) => onChange({ ...value, left })}
      />
      <Select
        className="input operator"
        label={t("Comparison")}
        value={op}
        options={options}
        onChange={(next) => onChange(withOperator(value, next))}
      />
      {!ONE_SIDED.includes(op) && (
        <ValueEditor
          label={t("Compared with")}
          placeholder={t("Compared with")}
          value={value.right}
          onChange={(right) => onChange({ ...value, right })}
        />
      )}
    </div>
  );
}

function Part({
  value,
  onChange,
  onRemove,
}: {
  value: Json | undefined;
  onChange: (value: Json) => void;
  onRemove?: () => void;
}) {
  const negated = "not" in asObject(value);
  const inner = asObject(negated ? asObject(value).not : value);
  const change = (next: Json) => onChange(negated ? { not: next } : next);
  const word = ["all", "any"].find((key) => key in inner);
  const parts = word ? asList(inner[word]) : [inner];
  const setParts = (next: Json[], joiner = word ?? "all") =>
    change(next.length === 1 && !negated ? (next[0] ?? null) : { [joiner]: next });
  const joiners = [
    { value: "all", label: t("All of these hold") },
    { value: "any", label: t("Any of these holds") },
  ];
  return (
    <div className="stack tight">
      {word && (
        <Select
          className="input operator"
          label={t("Combination")}
          value={word}
          options={joiners}
          onChange={(joiner) => change({ [joiner]: parts })}
        />
      )}
      {word &&
        parts.map((part, index) => (
          <div key={index} className="condition-part">
            <Part
              value={part}
              onChange={(next) => change({ [word]: parts.with(index, next) })}
              onRemove={parts.length > 1 ? () => setParts(without(parts, index)) : undefined}
            />
          </div>
        ))}
      {!word &&
        ("not" in inner ? <Part value={inner} onChange={change} /> : <Comparison value={inner} onChange={change} />)}
      <div className="row condition-tools">
        {word !== "any" && (
          <AddButton label={t("And")} onClick={() => setParts([...parts, blankComparison()], "all")} />
        )}
        {word !== "all" && <AddButton label={t("Or")} onClick={() => setParts([...parts, blankComparison()], "any")} />}
        <span className="grow" />
        <Checkbox label={t("Invert")} value={negated} onChange={(on) => onChange(on ? { not: inner } : inner)} />
        {onRemove && <RemoveButton onClick={onRemove} />}
      </div>
    </div>
  );
}

export function ConditionBuilder({ value, onChange, required }: ValueProps & { required?: boolean }) {
  if (value == null && !required)
    return <AddButton label={t("Add a condition")} onClick={() => onChange(blankComparison())} />;
  return (
    <Part
      value={value ?? blankComparison()}
      onChange={onChange}
      onRemove={required ? undefined : () => onChange(undefined)}
    />
  );
}
