import { language, t } from "@/i18n";

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [minutes, seconds] = [Math.floor(ms / 60_000), Math.floor(ms / 1000) % 60];
  return minutes < 60 ? `${minutes} min ${seconds} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function bytes(size: number): string {
  if (size < 1000) return `${size} B`;
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export const count = (number: number): string => number.toLocaleString(language());

export const dateTime = (iso: string): string =>
  new Date(iso).toLocaleString(language(), { dateStyle: "medium", timeStyle: "medium" });

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function ago(iso: string): string {
  const seconds = (Date.parse(iso) - Date.now()) / 1000;
  if (Math.abs(seconds) > 30 * 86_400) return new Date(iso).toLocaleDateString(language(), { dateStyle: "medium" });
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (!unit) return t("just now");
  return new Intl.RelativeTimeFormat(language()).format(Math.trunc(seconds / unit[1]), unit[0]);
}

/** `maxRows` and `max_rows` as "Max rows". */
export function humanize(key: string): string {
  const words = key.replace(/([a-z\d])([A-Z])/g, "$1 $2").replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1).toLowerCase();
}
