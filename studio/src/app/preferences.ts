import { create } from "zustand";
import { persist } from "zustand/middleware";
import { setLanguage, type Language } from "@/i18n";

export type Theme = "light" | "dark";

interface Preferences {
  language: Language;
  theme: Theme | "system";
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const usePreferences = create(
  persist<Preferences>(() => ({ language: navigator.language.startsWith("zh") ? "zh-CN" : "en", theme: "system" }), {
    name: "deertrail.preferences",
  }),
);

function currentTheme({ theme }: Preferences): Theme {
  if (theme !== "system") return theme;
  return systemIsDark.matches ? "dark" : "light";
}

function apply(): void {
  const preferences = usePreferences.getState();
  setLanguage(preferences.language);
  document.documentElement.dataset.theme = currentTheme(preferences);
}

apply();
usePreferences.subscribe(apply);
systemIsDark.addEventListener("change", () => usePreferences.setState({}));
