import { Languages, Monitor, Moon, Sun } from "lucide-react";
import { t } from "@/i18n";
import type { MenuItem } from "@/ui/Menu";
import { usePreferences } from "./preferences";

export function preferenceItems(): MenuItem[] {
  const { language, theme } = usePreferences.getState();
  const set = usePreferences.setState;
  const [other, name] = language === "en" ? (["zh-CN", "简体中文"] as const) : (["en", "English"] as const);
  return [
    { icon: Sun, label: t("Light"), checked: theme === "light", apart: true, onSelect: () => set({ theme: "light" }) },
    { icon: Moon, label: t("Dark"), checked: theme === "dark", onSelect: () => set({ theme: "dark" }) },
    { icon: Monitor, label: t("As the system"), checked: theme === "system", onSelect: () => set({ theme: "system" }) },
    { icon: Languages, label: name, apart: true, onSelect: () => set({ language: other }) },
  ];
}
