import * as Radix from "@radix-ui/react-tabs";
import type { ReactNode } from "react";

interface Tab {
  id: string;
  label: string;
  content: ReactNode;
}

export function Tabs({ tabs, value, onChange }: { tabs: Tab[]; value?: string; onChange?: (id: string) => void }) {
  return (
    <Radix.Root className="tabs" defaultValue={tabs[0]?.id} value={value} onValueChange={onChange}>
      <Radix.List className="tab-list">
        {tabs.map(({ id, label }) => (
          <Radix.Trigger key={id} value={id} className="tab">
            {label}
          </Radix.Trigger>
        ))}
      </Radix.List>
      {tabs.map(({ id, content }) => (
        <Radix.Content key={id} value={id} className="tab-panel" tabIndex={-1}>
          {content}
        </Radix.Content>
      ))}
    </Radix.Root>
  );
}
