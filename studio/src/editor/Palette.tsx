import * as Popover from "@radix-ui/react-popover";
import { useState } from "react";
import { NodeIcon, rankOf, typeHelp, typeTitle } from "@/canvas/appearance";
import { NODE_DRAG_TYPE } from "@/canvas/model";
import type { NodeTypes, Point } from "@/graph/types";
import { t, type Text } from "@/i18n";
import { groupBy } from "@/lib/lists";
import { SearchInput } from "@/ui/inputs";

const CATEGORIES: Record<string, Text> = {
  agents: "Agents",
  data: "Data",
  flow: "Flow",
  people: "People",
  files: "Files",
};

interface Props {
  types: NodeTypes;
  allows: (type: string) => boolean;
  onPick: (type: string) => void;
}

export function Palette({ types, allows, onPick }: Props) {
  const [search, setSearch] = useState("");
  const has = (text: string) => text.toLowerCase().includes(search.trim().toLowerCase());
  const allowed = [...types.values()]
    .filter(({ type }) => allows(type))
    .toSorted((a, b) => rankOf(a.type) - rankOf(b.type));
  const byName = allowed.filter(({ type, title }) => has(`${type} ${title} ${typeTitle(type, types)}`));
  const found = byName.length ? byName : allowed.filter(({ type }) => has(typeHelp(type, types)));
  const groups = groupBy(found, (type) => type.category);
  const order = [...new Set([...Object.keys(CATEGORIES), ...groups.keys()])].filter((category) => groups.has(category));
  const first = groups.get(order[0] ?? "")?.[0];
  return (
    <nav className="palette" aria-label={t("Nodes")}>
      <SearchInput
        label={t("Find a node")}
        value={search}
        onChange={setSearch}
        onKeyDown={(event) => event.key === "Enter" && !event.nativeEvent.isComposing && first && onPick(first.type)}
      />
      <div className="palette-list">
        {order.map((category) => (
          <section key={category}>
            <h4>{CATEGORIES[category] ? t(CATEGORIES[category]) : category}</h4>
            {groups.get(category)?.map(({ type }) => (
              <button
                key={type}
                type="button"
                title={typeHelp(type, types)}
                draggable
                onDragStart={(event) => event.dataTransfer.setData(NODE_DRAG_TYPE, type)}
                onClick={() => onPick(type)}
              >
                <NodeIcon type={type} />
                <span className="ellipsis">{typeTitle(type, types)}</span>
              </button>
            ))}
          </section>
        ))}
        {!first && <p className="muted fine">{t("Nothing matches")}</p>}
      </div>
    </nav>
  );
}

/** The palette, opened where an edge was dropped or is to be split. */
export function PalettePopover({ at, onClose, ...props }: Props & { at: Point; onClose: () => void }) {
  return (
    <Popover.Root open onOpenChange={onClose}>
      <Popover.Anchor style={{ position: "fixed", left: at.x, top: at.y }} />
      <Popover.Portal>
        <Popover.Content
          className="menu"
          side="right"
          align="center"
          collisionPadding={12}
          aria-label={t("Add a node")}
          onFocusOutside={(event) => event.preventDefault()}
        >
          <Palette {...props} />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}
