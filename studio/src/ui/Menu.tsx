import * as Radix from "@radix-ui/react-dropdown-menu";
import clsx from "clsx";
import { Check, Ellipsis, type LucideIcon } from "lucide-react";
import type { ReactElement } from "react";
import { t } from "@/i18n";
import { IconButton } from "./Button";

export interface MenuItem {
  label: string;
  icon?: LucideIcon;
  danger?: boolean;
  checked?: boolean;
  /** Draws a line above the item. */
  apart?: boolean;
  onSelect: () => void;
}

export function Menu({ items, trigger }: { items: (MenuItem | false | undefined)[]; trigger?: ReactElement }) {
  const shown = items.filter((item) => !!item);
  if (shown.length === 0) return null;
  return (
    <Radix.Root modal={false}>
      <Radix.Trigger asChild>{trigger ?? <IconButton icon={Ellipsis} label={t("More actions")} />}</Radix.Trigger>
      <Radix.Portal>
        <Radix.Content className="menu" align="end" sideOffset={4} collisionPadding={8}>
          {shown.map(({ label, icon: Icon, danger, checked, apart, onSelect }, index) => (
            <Radix.Item key={index} className={clsx("menu-item", { danger, apart })} onSelect={onSelect}>
              {Icon && <Icon aria-hidden />}
              <span className="grow">{label}</span>
              {checked && <Check aria-hidden />}
            </Radix.Item>
          ))}
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}
