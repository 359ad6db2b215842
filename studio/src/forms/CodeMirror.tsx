import { acceptCompletion, autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Compartment, EditorState, Transaction, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder as placeholderText, tooltips } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import clsx from "clsx";
import { Braces } from "lucide-react";
import { useEffect, useLayoutEffect, useRef } from "react";
import { t } from "@/i18n";
import { nonce } from "@/lib/nonce";
import { IconButton } from "@/ui/Button";
import { useLabel } from "@/ui/Field";
import { expressions, openExpression } from "./completion";
import { useScope } from "./scope";

export interface EditorProps {
  value: string;
  onChange: (value: string) => void;
  label?: string;
  placeholder?: string;
  /** Without a language, the text is a template. */
  language?: "python" | "sql" | "json";
  /** Column names by table, for SQL. */
  tables?: Record<string, string[]>;
  tall?: boolean;
}

async function loadLanguage({ language, tables }: Pick<EditorProps, "language" | "tables">): Promise<Extension> {
  if (language === "python") return (await import("@codemirror/lang-python")).python();
  if (language === "json") return (await import("@codemirror/lang-json")).json();
  return language ? (await import("@codemirror/lang-sql")).sql({ schema: tables, upperCaseKeywords: true }) : [];
}

const grammar = new Compartment();
const CODE = [lineNumbers(), closeBrackets(), bracketMatching(), syntaxHighlighting(classHighlighter)];
// Only Python takes Tab from the page. Escape, then Tab, still leaves it.
const PYTHON = [indentUnit.of("    "), keymap.of([indentWithTab])];

export default function CodeMirror({ value, onChange, label, placeholder = "", language, tables, tall }: EditorProps) {
  const { completions } = useScope();
  const name = useLabel(label)["aria-label"] ?? "";
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const latest = useRef({ value, onChange, completions });
  useLayoutEffect(() => void (latest.current = { value, onChange, completions }));

  useLayoutEffect(() => {
    const locked = !!host.current?.closest("fieldset:disabled");
    const editor = new EditorView({
      parent: host.current ?? undefined,
      doc: latest.current.value,
      extensions: [
        EditorView.cspNonce.of(nonce),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": name }),
        EditorView.editable.of(!locked),
        EditorState.readOnly.of(locked),
        history(),
        // In code, Enter after a word starts a new line unless a completion was chosen.
        autocompletion({ icons: false, selectOnOpen: !language }),
        tooltips({ position: "fixed" }),
        placeholderText(placeholder),
        keymap.of([{ key: "Tab", run: acceptCompletion }, ...defaultKeymap, ...historyKeymap]),
        language ? CODE : expressions(() => latest.current.completions),
        language === "python" ? PYTHON : [],
        grammar.of([]),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((change) => change.annotation(Transaction.remote)))
            latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [language, name, placeholder]);

  useEffect(() => {
    void loadLanguage({ language, tables }).then((loaded) =>
      view.current?.dispatch({ effects: grammar.reconfigure(loaded) }),
    );
  }, [language, tables, name, placeholder]);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (!doc || doc.toString() === value) return;
    const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];
    view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: value }, annotations });
  }, [value]);

  return (
    <div className={clsx("input editor", { code: language, tall })}>
      <div ref={host} className="grow" />
      {!language && (
        <IconButton
          small
          icon={Braces}
          tabIndex={-1}
          label={t("Insert a reference")}
          onClick={() => view.current && openExpression(view.current)}
        />
      )}
    </div>
  );
}
