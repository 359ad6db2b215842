/** The two shapes that repeat in forms: a list of items, and items by name. */
import { ArrowUp, Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { renameKey, withKey, type Json, type JsonObject } from "@/lib/json";
import { freeName, swapped, without } from "@/lib/lists";
import { Button, IconButton } from "@/ui/Button";
import { NameInput } from "@/ui/inputs";
import type { ValueProps } from "./scope";

export function AddButton({ label = t("Add"), onClick }: { label?: string; onClick: () => void }) {
  return (
    <Button small kind="ghost" className="start add" icon={Plus} onClick={onClick}>
      {label}
    </Button>
  );
}

export const RemoveButton = ({ onClick }: { onClick: () => void }) => (
  <IconButton small icon={X} label={t("Remove")} onClick={onClick} />
);

interface ListProps {
  items: Json[];
  onChange: (items: Json[]) => void;
  blank: () => Json;
  addLabel?: string;
  /** Each item gets a frame and can be moved. */
  framed?: boolean;
  children: (item: ValueProps, index: number) => ReactNode;
}

export function ListRows({ items, onChange, blank, addLabel, framed, children }: ListProps) {
  return (
    <div className="stack tight">
      {items.map((value, index) => (
        <div key={index} className={framed ? "item framed" : "item"}>
          <div className="grow">
            {children(
              { value, onChange: (next) => onChange(items.with(index, next === undefined ? blank() : next)) },
              index,
            )}
          </div>
          <div className="item-tools">
            {framed && index > 0 && (
              <IconButton
                small
                icon={ArrowUp}
                label={t("Move up")}
                onClick={() => onChange(swapped(items, index, index - 1))}
              />
            )}
            <RemoveButton onClick={() => onChange(without(items, index))} />
          </div>
        </div>
      ))}
      <AddButton label={addLabel} onClick={() => onChange([...items, blank()])} />
    </div>
  );
}

interface NamedProps {
  entries: JsonObject;
  onChange: (entries: JsonObject) => void;
  blank: Json;
  /** Names that are wanted, offered as buttons while they are missing. */
  wanted?: string[];
  children: (item: ValueProps, name: string) => ReactNode;
}

export const refuseTaken = (taken: unknown[]) => (name: string) => taken.includes(name) && t("This name is taken.");

export function NamedRows({ entries, onChange, blank, wanted = [], children }: NamedProps) {
  const names = Object.keys(entries);
  const add = (name: string) => onChange(withKey(entries, name, blank));
  return (
    <div className="stack tight">
      {names.map((name, index) => (
        <div key={index} className="framed stack tight" role="group" aria-label={name}>
          <div className="item">
            <NameInput
              className="input key-name"
              label={t("Name")}
              value={name}
              refuse={refuseTaken(names)}
              onChange={(to) => onChange(renameKey(entries, name, to))}
            />
            <RemoveButton onClick={() => onChange(withKey(entries, name, undefined))} />
          </div>
          {children(
            {
              value: entries[name],
              onChange: (next) => onChange(withKey(entries, name, next === undefined ? blank : next)),
            },
            name,
          )}
        </div>
      ))}
      <div className="row wrap">
        <AddButton onClick={() => add(freeName("name", names))} />
        {wanted
          .filter((name) => !names.includes(name))
          .map((name) => (
            <AddButton key={name} label={name} onClick={() => add(name)} />
          ))}
      </div>
    </div>
  );
}
