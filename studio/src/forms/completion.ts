/** `{{ }}` in an editor: highlighted, closed as it is opened, and completed from what is upstream. */
import { startCompletion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { EditorState, type Extension } from "@codemirror/state";
import {
  Decoration,
  EditorView,
  MatchDecorator,
  ViewPlugin,
  type DecorationSet,
  type ViewUpdate,
} from "@codemirror/view";
import type { Completions } from "./scope";

const matcher = new MatchDecorator({
  regexp: /\{\{(?:"(?:[^"\\]|\\.)*"|[^"])*?\}\}/g,
  decoration: Decoration.mark({ class: "cm-expression" }),
});

const highlighting = ViewPlugin.fromClass(
  class {
    decorations: DecorationSet;
    constructor(view: EditorView) {
      this.decorations = matcher.createDeco(view);
    }
    update(update: ViewUpdate) {
      this.decorations = matcher.updateDeco(update, this.decorations);
    }
  },
  { decorations: (plugin) => plugin.decorations },
);

export function openExpression(view: EditorView, opening = "{{"): void {
  const { from, to } = view.state.selection.main;
  view.dispatch({
    changes: { from, to, insert: `${opening}  }}` },
    selection: { anchor: from + opening.length + 1 },
    userEvent: "input",
  });
  view.focus();
  startCompletion(view);
}

/** Someone who types a whole expression, braces and spaces included, gets just what they typed. */
const closing = EditorView.inputHandler.of((view, from, to, text) => {
  const [before, after] = [view.state.sliceDoc(Math.max(0, from - 3), from), view.state.sliceDoc(to, to + 3)];
  if (
    text === "{" &&
    /(?<!\{)\{$/.test(before) &&
    !/^[^{]*\}\}/.test(view.state.sliceDoc(to, view.state.doc.lineAt(to).to))
  )
    openExpression(view, "{");
  else if (text === " " && before === "{{ " && after === " }}") return true;
  else if (text === "}" && after === " }}")
    view.dispatch({
      changes: before.endsWith(" ") ? { from: to, to: to + 1 } : [],
      selection: { anchor: to + (before.endsWith(" ") ? 1 : 2) },
    });
  else if (text === "}" && before.endsWith(" }") && after.startsWith("}"))
    view.dispatch({ selection: { anchor: to + 1 } });
  else return false;
  return true;
});

function complete(context: CompletionContext, { references, filters }: Completions): CompletionResult | null {
  const inside = context.matchBefore(/\{\{[^{}]*/);
  if (!inside || (inside.text.match(/"/g)?.length ?? 0) % 2) return null;
  const [, mark, word] = /(\{\{|[|(,])\s*([^\s|(,"{]*)$/.exec(inside.text) ?? [];
  if (word === undefined) return null;
  const options =
    mark === "|"
      ? Object.entries(filters).map(([label, help]) => ({ label, detail: /\(.*?\)(?=:)/.exec(help)?.[0], info: help }))
      : references().map(({ path, detail, rare }, index) => ({
          label: path,
          detail,
          boost: rare ? -50 : 0,
          sortText: String(index).padStart(5, "0"),
        }));
  return { from: context.pos - word.length, options, validFor: /^[^\s|(,"{}]*$/ };
}

export function expressions(current: () => Completions | undefined): Extension {
  const autocomplete = (context: CompletionContext) => {
    const completions = current();
    return completions ? complete(context, completions) : null;
  };
  const data = [{ autocomplete }];
  return [highlighting, closing, EditorState.languageData.of(() => data)];
}
