import { Copy, Database, Globe, Pencil, Plus, TableProperties, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { refresh, usePages } from "@/api/queries";
import type { Source } from "@/api/types";
import { t } from "@/i18n";
import { useTitle } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { copyText } from "@/ui/CopyButton";
import { FormDialog } from "@/ui/Dialog";
import { Menu } from "@/ui/Menu";
import { Page, PagedTable } from "@/ui/Page";
import { Empty, Note } from "@/ui/States";
import { SchemaBrowser } from "./SchemaBrowser";
import { kindLabel, SourceDialog } from "./SourceDialog";

function addressOf({ baseUrl, connection }: Source): string {
  return baseUrl ?? [connection?.host, connection?.database, connection?.path].filter(Boolean).join(" / ");
}

const scopeLabel = ({ scope, createdBy }: Source) =>
  scope === "global" ? t("Everyone") : scope === "user" ? createdBy : scope;

export default function SourcesPage() {
  useTitle(t("Data sources"));
  const sources = usePages(["sources"], (cursor) => api("get", "/api/workflows/data-sources", { query: { cursor } }));
  const [opened, open] = useState<{ what: "edit" | "browse" | "delete"; source?: Source }>();
  const [saved, setSaved] = useState<Source>();
  const close = () => open(undefined);
  const add = (
    <Button kind="primary" icon={Plus} onClick={() => open({ what: "edit" })}>
      {t("Add a data source")}
    </Button>
  );
  const chosen = opened?.source;
  return (
    <Page
      title={t("Data sources")}
      text={t("Databases and APIs that workflows may use. Their secrets stay on the server.")}
      actions={add}
    >
      {saved?.warnings.map((warning) => (
        <Note key={warning} tone="warning">
          {saved.name}: {warning}
        </Note>
      ))}
      <PagedTable
        pages={sources}
        empty={
          <Empty
            icon={Database}
            title={t("No data sources yet")}
            text={t("Add a database to query, or an API to call with its credentials.")}
          />
        }
        columns={[t("Name"), t("Kind"), t("Usable by"), t("Status"), ""]}
        row={(source) => [
          <div key="name" className="named">
            <span className="node-icon" data-hue={source.enabled ? "blue" : "grey"}>
              {source.kind === "http" ? <Globe aria-hidden /> : <Database aria-hidden />}
            </span>
            <div>
              <div className="strong ellipsis">{source.name}</div>
              <div className="muted fine ellipsis">{source.description || addressOf(source)}</div>
            </div>
          </div>,
          kindLabel(source.kind),
          scopeLabel(source),
          <span key="status" className="badge" data-hue={source.enabled ? "green" : "grey"}>
            {source.enabled ? t("Enabled") : t("Disabled")}
          </span>,
          <>
            {source.kind !== "http" && (
              <Button small icon={TableProperties} onClick={() => open({ what: "browse", source })}>
                {t("Browse")}
              </Button>
            )}{" "}
            <Menu
              items={[
                source.canChange && { icon: Pencil, label: t("Edit"), onSelect: () => open({ what: "edit", source }) },
                { icon: Copy, label: t("Copy the id"), onSelect: () => copyText(source.id) },
                source.canChange && {
                  icon: Trash2,
                  label: t("Delete"),
                  danger: true,
                  onSelect: () => open({ what: "delete", source }),
                },
              ]}
            />
          </>,
        ]}
      />
      {opened?.what === "edit" && <SourceDialog source={chosen} onSaved={setSaved} onClose={close} />}
      {opened?.what === "browse" && chosen && <SchemaBrowser source={chosen} onClose={close} />}
      {opened?.what === "delete" && chosen && (
        <FormDialog
          danger
          title={t("Delete “%{name}”?", { name: chosen.name })}
          description={t("Nodes that use it will fail, in published versions too. This cannot be undone.")}
          action={t("Delete")}
          onSubmit={() =>
            api("delete", "/api/workflows/data-sources/{}", { ids: [chosen.id] }).then(() => refresh("sources"))
          }
          onClose={close}
        />
      )}
    </Page>
  );
}
