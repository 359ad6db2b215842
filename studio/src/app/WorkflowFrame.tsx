import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { access } from "@/api/client";
import { useCatalog, useWorkflow, type Catalog } from "@/api/queries";
import { can, type Workflow } from "@/api/types";
import { t } from "@/i18n";
import { useTitle } from "@/lib/hooks";
import { useWorkflowActions } from "@/pages/workflowActions";
import { Menu, type MenuItem } from "@/ui/Menu";
import { Await, Note } from "@/ui/States";
import { preferenceItems } from "./preferenceItems";

export function WithWorkflow({
  id,
  children,
}: {
  id: string;
  children: (workflow: Workflow, catalog: Catalog) => ReactNode;
}) {
  const [workflow, catalog] = [useWorkflow(id), useCatalog()];
  return (
    <Await query={workflow}>{(loaded) => <Await query={catalog}>{(known) => children(loaded, known)}</Await>}</Await>
  );
}

export function VersionBadge({
  workflow: { status, latestVersionNumber },
}: {
  workflow: Pick<Workflow, "status" | "latestVersionNumber">;
}) {
  if (status === "archived") return <span className="badge">{t("Archived")}</span>;
  if (!latestVersionNumber) return <span className="badge">{t("Not published")}</span>;
  return (
    <span className="badge" data-hue="green">
      {t("Published (v%{number})", { number: latestVersionNumber })}
    </span>
  );
}

interface Props {
  workflow: Workflow;
  tab: "" | "runs" | "versions" | "triggers";
  status?: ReactNode;
  actions?: ReactNode;
  menu?: MenuItem[];
  children: ReactNode;
}

/** The bar above every screen of one workflow. */
export function WorkflowFrame({ workflow, tab, status, actions, menu = [], children }: Props) {
  const { embedded } = access;
  const [location] = useLocation();
  const { itemsFor, dialog } = useWorkflowActions();
  useTitle(workflow.name);
  const tabs = [
    ["", can(workflow, "edit") ? t("Build") : t("Graph")],
    ["runs", t("Runs")],
    ["versions", t("Versions")],
    ...(embedded ? [] : [["triggers", t("Triggers")]]),
  ];
  return (
    <>
      <header className="topbar">
        <div className="row">
          {!embedded && (
            <Link
              to={location.startsWith("/runs/") ? `/workflows/${workflow.id}/runs` : "/"}
              className="button ghost icon-only"
              aria-label={t("Back")}
              title={t("Back")}
            >
              <ArrowLeft aria-hidden />
            </Link>
          )}
          <h1 className="ellipsis">{workflow.name}</h1>
          {status}
        </div>
        <nav className="segmented" aria-label={t("Workflow")}>
          {tabs.map(([path, label]) => (
            <Link
              key={path}
              to={`/workflows/${workflow.id}${path && `/${path}`}`}
              aria-current={path === tab ? "page" : undefined}
            >
              {label}
            </Link>
          ))}
        </nav>
        <div className="row">
          {actions}
          <Menu items={[...menu, ...(embedded ? [] : [...itemsFor(workflow), ...preferenceItems()])]} />
        </div>
      </header>
      {workflow.status === "archived" && (
        <div className="banner">
          <Note tone="warning">{t("This workflow is archived. Restore it to edit or run it.")}</Note>
        </div>
      )}
      <main>{children}</main>
      {dialog}
    </>
  );
}
