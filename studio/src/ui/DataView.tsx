/** Any JSON value, laid out for reading: records as tables, prose as Markdown, the rest as a tree that opens lazily. */
import { useState } from "react";
import { t } from "@/i18n";
import { asText, isObject, show, stringify, type Json, type JsonObject } from "@/lib/json";
import { Button } from "./Button";
import { CopyButton } from "./CopyButton";
import { Segmented } from "./inputs";
import { Markdown } from "./Markdown";

const PAGE = 50;
const LONGEST_TEXT = 200_000;

function usePage<T>(items: T[]) {
  const [shown, setShown] = useState(PAGE);
  const more = items.length > shown && (
    <Button small kind="ghost" onClick={() => setShown(shown * 4)}>
      {t("Show more (%{count} left)", { count: items.length - shown })}
    </Button>
  );
  return [items.slice(0, shown), more] as const;
}

function Scalar({ value }: { value: Json | undefined }) {
  const text = value === "" ? '""' : show(value);
  return (
    <span className={`value ${value === null ? "null" : typeof value}`}>
      {text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text}
    </span>
  );
}

function Table({ rows }: { rows: JsonObject[] }) {
  const [page, more] = usePage(rows);
  const columns = [...new Set(page.flatMap((row) => Object.keys(row)))];
  return (
    <>
      <div className="data-table" tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column}>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {page.map((row, index) => (
              <tr key={index}>
                {columns.map((column) => (
                  <td key={column}>
                    <Scalar value={row[column]} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {more}
    </>
  );
}

const isBranch = (value: unknown): value is Json[] | JsonObject =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;
const isFlatRecord = (value: Json): value is JsonObject =>
  isObject(value) && isBranch(value) && !Object.values(value).some(isBranch);
const isProse = (value: unknown): value is string =>
  typeof value === "string" && /^(#{1,6} |\|.*\|$|[-*] )/m.test(value) && value.includes("\n");

const isShortList = (value: unknown) =>
  Array.isArray(value) && value.length < 12 && !value.some(isBranch) && stringify(value).length < 60;

function Entry({ name, value, depth }: { name: string; value: Json | undefined; depth: number }) {
  const fileName = isObject(value) && "artifactId" in value ? asText(value.name) : "";
  const [open, setOpen] = useState(depth < 2 && !fileName);
  if ((!isBranch(value) && !isProse(value)) || isShortList(value))
    return (
      <div className="entry">
        <span className="key">{name}</span>
        <Scalar value={value} />
      </div>
    );
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="key">{name}</span> {fileName}
        {Array.isArray(value) && <span className="faint"> [{value.length}]</span>}
      </summary>
      {open && <Value value={value} depth={depth + 1} />}
    </details>
  );
}

function Entries({ value, depth }: { value: Json[] | JsonObject; depth: number }) {
  const [page, more] = usePage(Object.entries(value));
  return (
    <div className="entries">
      {page.map(([name, item]) => (
        <Entry key={name} name={name} value={item} depth={depth} />
      ))}
      {more}
    </div>
  );
}

function Value({ value, depth }: { value: Json | undefined; depth: number }) {
  if (isProse(value)) return <Markdown text={value} />;
  if (!isBranch(value)) return <Scalar value={value} />;
  if (Array.isArray(value) && value.every(isFlatRecord)) return <Table rows={value} />;
  return <Entries value={value} depth={depth} />;
}

export function DataView({ title, value }: { title: string; value: unknown }) {
  const [mode, setMode] = useState("view");
  const modes = [
    { value: "view", label: t("Formatted") },
    { value: "json", label: "JSON" },
  ];
  return (
    <section className="data-view" aria-label={title}>
      <header>
        <h4 className="grow">{title}</h4>
        <Segmented label={t("View")} value={mode} options={modes} onChange={setMode} />
        <CopyButton text={() => stringify(value, 2)} />
      </header>
      <div className="data-body">
        {mode === "view" ? (
          <Value value={value as Json} depth={0} />
        ) : (
          <pre>
            <Scalar value={stringify(value, 2)} />
          </pre>
        )}
      </div>
    </section>
  );
}
