/**
 * JSON that survives JavaScript: integers past 2^53 are read as bigint, and objects keep their key order even when
 * keys look like numbers, which plain objects would sort.
 */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

const MARK = `#${Math.random().toString(36).slice(2)}#`;
const MARKED_DIGITS = new RegExp(`"${MARK}(-?\\d+)"`, "g");
/** The many digits after a decimal point are no risk. */
const AT_RISK = /(?<![\d.])\d{16}|"\d+"\s*:/;
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*/g;
const INDEX = /^\d+$/;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const asList = (value: unknown): Json[] => (Array.isArray(value) ? (value as Json[]) : []);
export const asText = (value: unknown): string => (typeof value === "string" ? value : "");

export function fromEntries<T>(entries: (readonly [string, T])[]): Record<string, T> {
  const object = Object.fromEntries(entries);
  if (!entries.some(([key]) => INDEX.test(key))) return object;
  return new Proxy(object, { ownKeys: () => [...new Set(entries.map(([key]) => key))] });
}

/** A copy with the key set in its place, or left out if the value is undefined. */
export function withKey<T extends object>(object: T, key: string, value: unknown): T {
  const entries: [string, unknown][] = Object.entries(object);
  return fromEntries(value === undefined ? entries.filter(([name]) => name !== key) : [...entries, [key, value]]) as T;
}

export function renameKey(object: JsonObject, from: string, to: string): JsonObject {
  return fromEntries(Object.entries(object).map(([key, value]) => [key === from ? to : key, value]));
}

/** A copy with every text changed, at any depth. */
export function mapTexts(value: Json | undefined, change: (text: string) => string): Json | undefined {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change) ?? null);
  if (!isObject(value)) return value;
  return fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]));
}

function protect(token: string, text?: string, colon?: string): string {
  if (text) return colon && INDEX.test(text.slice(1, -1)) ? `"${MARK}${token.slice(1)}` : token;
  return /^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARK}${token}"` : token;
}

function restore(_key: string, value: unknown): unknown {
  if (typeof value === "string" && value.startsWith(MARK)) return BigInt(value.slice(MARK.length));
  if (!isObject(value) || !Object.keys(value).some((key) => key.startsWith(MARK))) return value;
  return fromEntries(Object.entries(value).map(([key, item]) => [key.replace(MARK, ""), item]));
}

export function parse(text: string): Json {
  const plain = JSON.parse(text) as Json;
  return AT_RISK.test(text) ? (JSON.parse(text.replace(TOKEN, protect), restore) as Json) : plain;
}

export function stringify(value: unknown, indent?: number): string {
  const mark = (_key: string, item: unknown) => (typeof item === "bigint" ? `${MARK}${item}` : item);
  return (JSON.stringify(value, mark, indent) ?? "").replace(MARKED_DIGITS, "$1");
}

/** The number that a person typed, if it is one. Full-width digits, as Chinese input methods give them, count. */
export function parseNumber(typed: string): number | bigint | undefined {
  const text = typed.normalize("NFKC").trim();
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return undefined;
  const number = Number(text);
  if (/^[-+]?\d+$/.test(text) && !Number.isSafeInteger(number)) return BigInt(text);
  return Number.isFinite(number) ? number : undefined;
}

/** A value on one line: text as it is, anything else as JSON. */
export const show = (value: unknown): string => (typeof value === "string" ? value : stringify(value));
