/** The English text is its own key, so a text with no Chinese translation fails the type check. */
import i18next from "i18next";
import { en } from "./en";
import { zh } from "./zh";
import { zhCatalog } from "./zh/catalog";

export type Language = "en" | "zh-CN";
export type Text = keyof typeof zh;

void i18next.init({
  resources: { en: { translation: en }, "zh-CN": { translation: zh, catalog: zhCatalog } },
  lng: "en",
  fallbackLng: false,
  keySeparator: false,
  nsSeparator: false,
  initAsync: false,
  // React escapes text itself. Single braces leave `{{ }}` free for the expressions that the texts speak of.
  interpolation: { escapeValue: false, skipOnVariables: true, prefix: "%{", suffix: "}" },
});

export const language = (): Language => i18next.language as Language;

export function setLanguage(chosen: Language): void {
  void i18next.changeLanguage(chosen);
  document.documentElement.lang = chosen;
}

export const t = (text: Text, values?: Record<string, string | number>): string => i18next.t(text, { ...values });

/** Words that the server sends in English, such as a node type's title: the first key with a translation wins. */
export function fromCatalog(keys: string[], english: string): string {
  const found = keys.map((key): unknown => i18next.getResource(i18next.language, "catalog", key));
  return found.find((text) => typeof text === "string") ?? english;
}
