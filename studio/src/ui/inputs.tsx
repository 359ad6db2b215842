import { Search } from "lucide-react";
import { useId, useState, type ComponentProps } from "react";
import { t } from "@/i18n";
import { parseNumber } from "@/lib/json";
import { useLabel } from "./Field";

type Own<Tag extends "input" | "textarea" | "select", T> = Omit<ComponentProps<Tag>, "value" | "onChange"> & {
  value: T;
  onChange: (value: T) => void;
  label?: string;
};

export function TextInput({
  label,
  onChange,
  suggestions,
  ...rest
}: Own<"input", string> & { suggestions?: string[] }) {
  const list = useId();
  return (
    <>
      <input
        className="input"
        autoComplete="off"
        list={suggestions && list}
        {...useLabel(label)}
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((text) => (
            <option key={text}>{text}</option>
          ))}
        </datalist>
      )}
    </>
  );
}

export function TextArea({ label, onChange, ...rest }: Own<"textarea", string>) {
  return (
    <textarea className="input" {...useLabel(label)} onChange={(event) => onChange(event.target.value)} {...rest} />
  );
}

/** For a name that other things hang on: it changes on Enter or on leaving the box, and only to one that may be used. */
export function NameInput({
  value,
  onChange,
  refuse,
  ...rest
}: Own<"input", string> & { refuse?: (name: string) => string | false }) {
  const [typed, setTyped] = useState<string>();
  const name = typed?.trim();
  const problem = name !== undefined && name !== value && (name ? refuse?.(name) : t("A name is needed."));
  const commit = () => {
    if (name && name !== value && !problem) onChange(name);
    setTyped(undefined);
  };
  return (
    <span className="name-input">
      <TextInput
        value={typed ?? value}
        onChange={setTyped}
        onBlur={commit}
        onKeyDown={(event) => {
          const saves = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s";
          if ((event.key !== "Enter" && !saves) || event.nativeEvent.isComposing) return;
          event.preventDefault();
          commit();
        }}
        aria-invalid={!!problem}
        spellCheck={false}
        {...rest}
      />
      {problem && <span className="field-problem">{problem}</span>}
    </span>
  );
}

type Amount = number | bigint | undefined;

/** A text box, because a number box would round integers past 2^53. */
export function NumberInput({ value, onChange, ...rest }: Own<"input", Amount>) {
  const [typed, setTyped] = useState("");
  const text = parseNumber(typed) === value ? typed : String(value ?? "");
  const invalid = text.trim() !== "" && parseNumber(text) === undefined;
  return (
    <TextInput
      inputMode="decimal"
      value={text}
      aria-invalid={invalid}
      ref={(input) => input?.setCustomValidity(invalid ? t("Enter a number, such as 1200 or 0.5.") : "")}
      onChange={(next) => {
        setTyped(next);
        onChange(parseNumber(next));
      }}
      {...rest}
    />
  );
}

export interface Option {
  value: string;
  label: string;
}

/** A value that is not among the options is shown as it is, never swapped for another. */
export function Select({
  label,
  value,
  onChange,
  options,
  placeholder,
  ...rest
}: Own<"select", string> & { options: Option[]; placeholder?: string }) {
  const known = options.some((option) => option.value === value);
  return (
    <select
      className="input"
      {...useLabel(label)}
      value={value}
      onChange={(event) => onChange(event.target.value)}
      {...rest}
    >
      {(placeholder !== undefined || (!known && !value)) && <option value="">{placeholder ?? t("Choose…")}</option>}
      {!known && value && <option value={value}>{value}</option>}
      {options.map((option) => (
        <option key={option.value} value={option.value}>
          {option.label}
        </option>
      ))}
    </select>
  );
}

export function Switch({ label, value, onChange, ...rest }: Own<"input", boolean>) {
  return (
    <input
      type="checkbox"
      role="switch"
      className="switch"
      {...useLabel(label)}
      checked={value}
      onChange={(event) => onChange(event.target.checked)}
      {...rest}
    />
  );
}

export function Checkbox({ label, value, onChange, title, ...rest }: Own<"input", boolean> & { label: string }) {
  return (
    <label className="checkbox" title={title}>
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} {...rest} />
      {label}
    </label>
  );
}

export function Checkboxes({
  options,
  value,
  onChange,
}: {
  options: Option[];
  value: string[];
  onChange: (value: string[]) => void;
}) {
  const unknown = value.filter((chosen) => !options.some((option) => option.value === chosen));
  return (
    <div className="row wrap">
      {[...options, ...unknown.map((name) => ({ value: name, label: name }))].map((option) => (
        <Checkbox
          key={option.value}
          label={option.label}
          value={value.includes(option.value)}
          onChange={(on) => onChange(on ? [...value, option.value] : value.filter((other) => other !== option.value))}
        />
      ))}
    </div>
  );
}

export function Segmented({
  label,
  value,
  options,
  onChange,
}: {
  label: string;
  value: string;
  options: Option[];
  onChange: (value: string) => void;
}) {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map((option) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {option.label}
        </button>
      ))}
    </div>
  );
}

export function SearchInput(props: Own<"input", string> & { label: string }) {
  return (
    <span className="search">
      <Search aria-hidden />
      <TextInput type="search" placeholder={props.label} {...props} />
    </span>
  );
}
