import { useEffect, useEffectEvent } from "react";
import type { Point } from "@/graph/types";

const STEP = 16;
const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -STEP, y: 0 },
  ArrowRight: { x: STEP, y: 0 },
  ArrowUp: { x: 0, y: -STEP },
  ArrowDown: { x: 0, y: STEP },
};

export interface Commands {
  undo: () => void;
  redo: () => void;
  save: () => void;
  selectAll: () => void;
  deselect: () => void;
  remove: () => void;
  duplicate: () => void;
  nudge: (by: Point) => void;
  copy: () => string | undefined;
  paste: (text: string) => void;
}

const focusIsIn = (selector: string) => !!document.activeElement?.closest(selector);
const isBusyElsewhere = () => focusIsIn("input, textarea, select, [contenteditable], [role=dialog], [role=menu]");
const isOnCanvas = () => !isBusyElsewhere() && !focusIsIn(".panel, header");

function commandFor(event: KeyboardEvent, commands: Commands): (() => void) | undefined {
  const key = event.key.toLowerCase();
  const chord = event.ctrlKey || event.metaKey;
  if (chord && key === "s") return commands.save;
  if (isBusyElsewhere()) return undefined;
  if (key === "escape") return commands.deselect;
  if (chord && (key === "z" || key === "y")) return key === "y" || event.shiftKey ? commands.redo : commands.undo;
  if (!isOnCanvas()) return undefined;
  if (chord) return { a: commands.selectAll, d: commands.duplicate }[key];
  // Focus falls to the page when a form's button removes itself, and a key pressed then is not meant for a node.
  if (!focusIsIn(".canvas")) return undefined;
  const by = ARROWS[event.key];
  if (by && !event.altKey) return () => commands.nudge(by);
  return key === "delete" || key === "backspace" ? commands.remove : undefined;
}

export function useShortcuts(commands: Commands): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const command = commandFor(event, commands);
    if (command) event.preventDefault();
    command?.();
  });
  const onClipboard = useEffectEvent((event: ClipboardEvent) => {
    if (!isOnCanvas()) return;
    if (event.type === "paste") return commands.paste(event.clipboardData?.getData("text/plain") ?? "");
    const text = getSelection()?.isCollapsed === false ? undefined : commands.copy();
    if (!text) return;
    event.preventDefault();
    event.clipboardData?.setData("text/plain", text);
    if (event.type === "cut") commands.remove();
  });
  useEffect(() => {
    const stop = new AbortController();
    // FlowGram keeps some keys from bubbling, so they are caught on their way down.
    const options = { signal: stop.signal, capture: true };
    document.addEventListener("keydown", (event) => onKey(event), options);
    for (const type of ["copy", "cut", "paste"] as const)
      document.addEventListener(type, (event) => onClipboard(event), options);
    return () => stop.abort();
  }, []);
}
