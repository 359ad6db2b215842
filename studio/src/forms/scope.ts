import { createContext, useContext, type ReactNode } from "react";
import { asList, asObject, asText, isObject, type Json, type JsonObject } from "@/lib/json";

export interface ValueProps {
  value: Json | undefined;
  onChange: (value: Json | undefined) => void;
}

export interface ControlProps extends ValueProps {
  /** The keys from the form's root to this value. */
  path: (string | number)[];
  schema: JsonObject;
  required?: boolean;
}

export interface Completions {
  references: () => { path: string; detail?: string; rare?: boolean }[];
  /** Each filter's line of help, by its name. */
  filters: Record<string, string>;
}

export interface FormScope {
  /** The document that `$ref`s point into. */
  root: JsonObject;
  /** For the product's own forms, the name under which their words are translated. A user's form keeps its own words. */
  catalog?: string;
  /** Given where texts may hold expressions. */
  completions?: Completions;
  problemsAt?: (key: string) => string[];
  /** A control to use in place of the one that the schema would get. */
  special?: (control: ControlProps) => ReactNode;
}

export const ScopeContext = createContext<FormScope>({ root: {} });
export const useScope = (): FormScope => useContext(ScopeContext);

function follow(root: JsonObject, pointer: string): JsonObject {
  const steps = pointer.split("/").slice(1);
  return steps.reduce((at, step) => asObject(at[step.replaceAll("~1", "/").replaceAll("~0", "~")]), root);
}

/** The schema with its `$ref` followed and "or null" taken out. */
export function resolve(schema: Json | undefined, root: JsonObject, depth = 0): JsonObject {
  const { $ref, anyOf, ...rest } = asObject(schema);
  if (depth > 16) return rest;
  if (asText($ref).startsWith("#")) return { ...resolve(follow(root, asText($ref)), root, depth + 1), ...rest };
  const choices = asList(anyOf).filter((choice) => asObject(choice).type !== "null");
  if (choices.length === 1) return { ...resolve(choices[0], root, depth + 1), ...rest };
  const types = asList(rest.type).filter((type) => type !== "null");
  return { ...rest, ...(types.length === 1 && { type: types[0] }), ...(choices.length > 1 && { anyOf: choices }) };
}

/** What a user's form holds before anything is typed. */
export function startingValues(schema: Json | undefined, root = asObject(schema)): JsonObject {
  const { properties, required } = resolve(schema, root);
  const start = ([name, field]: [string, Json | undefined]): [string, Json][] => {
    const { default: preset, type } = resolve(field, root);
    if (preset !== undefined) return [[name, preset]];
    if (!asList(required).includes(name)) return [];
    if (type === "boolean") return [[name, false]];
    return type === "array" ? [[name, []]] : [];
  };
  return Object.fromEntries(Object.entries(asObject(properties)).flatMap(start));
}

export const hasFields = (schema: Json | undefined): boolean =>
  isObject(schema) && Object.keys(asObject(schema.properties)).length > 0;
