import { useMutation } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { useTables } from "@/api/queries";
import type { Source } from "@/api/types";
import { SqlEditor } from "@/editor/pickers";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { DataView } from "@/ui/DataView";
import { Dialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { SearchInput } from "@/ui/inputs";
import { Await, ErrorNote, Note } from "@/ui/States";

const TABLES_SHOWN = 300;

function Tables({ sourceId }: { sourceId: string }) {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  return (
    <div className="stack tight">
      <SearchInput label={t("Find a table or column")} value={search} onChange={setSearch} />
      <Await query={useTables(sourceId)}>
        {(tables) => {
          const found = tables.filter((table) =>
            [table, ...table.columns].some(({ name }) => name.toLowerCase().includes(wanted)),
          );
          return (
            <div>
              {found.length === 0 && <p className="muted fine">{t("Nothing matches")}</p>}
              {found.slice(0, TABLES_SHOWN).map(({ schema, name, columns }) => (
                <details key={`${schema}.${name}`} className="db-table" open={found.length <= 4}>
                  <summary className="mono">
                    {schema && <span className="faint">{schema}.</span>}
                    {name}
                  </summary>
                  {columns.map((column) => (
                    <div key={column.name} className="row mono">
                      <span className="grow ellipsis">{column.name}</span>
                      {column.masked && (
                        <span className="badge" data-hue="amber">
                          {t("masked")}
                        </span>
                      )}
                      <span className="faint">{column.type.toLowerCase()}</span>
                    </div>
                  ))}
                </details>
              ))}
              {found.length > TABLES_SHOWN && (
                <p className="muted fine">{t("And more (%{count})", { count: found.length - TABLES_SHOWN })}</p>
              )}
            </div>
          );
        }}
      </Await>
    </div>
  );
}

function QueryCheck({ sourceId }: { sourceId: string }) {
  const [statement, setStatement] = useState("");
  const check = useMutation({
    mutationFn: (statement: string) =>
      api("post", "/api/workflows/data-sources/{}/validate-query", { ids: [sourceId], body: { statement } }),
    meta: { showsErrors: true },
  });
  const verdict = check.variables === statement ? check.data : undefined;
  return (
    <div className="stack">
      <Field
        label={t("Query")}
        help={t("It is held against this source's rules, and the database explains it. It is not run.")}
      >
        <SqlEditor sourceId={sourceId} value={statement} onChange={setStatement} placeholder="SELECT …" />
      </Field>
      <Button
        kind="primary"
        className="start"
        icon={ShieldCheck}
        busy={check.isPending}
        disabled={!statement.trim()}
        onClick={() => check.mutate(statement)}
      >
        {t("Check the query")}
      </Button>
      <ErrorNote error={check.error} />
      {verdict?.valid && <Note tone="success">{t("This query is allowed, and the database accepts it.")}</Note>}
      {verdict?.issues.map((issue, index) => (
        <Note key={index} tone="error">
          {issue.message}
        </Note>
      ))}
      {verdict?.plan != null && <DataView title={t("The database's plan")} value={verdict.plan} />}
    </div>
  );
}

export function SchemaBrowser({ source, onClose }: { source: Source; onClose: () => void }) {
  return (
    <Dialog
      size="full"
      title={source.name}
      description={t("The tables and columns that workflows may read.")}
      onClose={onClose}
    >
      <div className="dialog-body schema-browser">
        <Tables sourceId={source.id} />
        <QueryCheck sourceId={source.id} />
      </div>
    </Dialog>
  );
}
