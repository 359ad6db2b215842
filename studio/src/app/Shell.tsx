import { ChevronsUpDown, Compass, Database, Inbox, KeyRound, LogOut, ScrollText, Users, Workflow } from "lucide-react";
import { lazy, Suspense } from "react";
import { Link, useLocation } from "wouter";
import { useInbox } from "@/api/queries";
import { t } from "@/i18n";
import WorkflowsPage from "@/pages/WorkflowsPage";
import logo from "@/ui/logo.svg";
import { Menu } from "@/ui/Menu";
import { Empty, Loading } from "@/ui/States";
import { preferenceItems } from "./preferenceItems";
import { signOut, useMe } from "./session";

const InboxPage = lazy(() => import("@/pages/InboxPage"));
const SourcesPage = lazy(() => import("@/admin/SourcesPage"));
const UsersPage = lazy(() => import("@/admin/UsersPage"));
const TokensPage = lazy(() => import("@/admin/TokensPage"));
const AuditPage = lazy(() => import("@/admin/AuditPage"));

export const Brand = () => (
  <div className="brand">
    <img src={logo} alt="" /> deertrail
  </div>
);

function InboxCount() {
  const [page] = useInbox().data?.pages ?? [];
  if (!page?.items.length) return null;
  return (
    <span className="badge" data-hue="amber">
      {page.items.length}
      {page.nextCursor && "+"}
    </span>
  );
}

/** The screens that belong to no one workflow. */
export function Shell() {
  const me = useMe();
  const [location] = useLocation();
  const screens = [
    { path: "/", icon: Workflow, label: t("Workflows"), Screen: WorkflowsPage },
    { path: "/inbox", icon: Inbox, label: t("Inbox"), Screen: InboxPage },
    ...(me.admin || me.managesDataSources
      ? [{ path: "/data-sources", icon: Database, label: t("Data sources"), Screen: SourcesPage }]
      : []),
    { path: "/tokens", icon: KeyRound, label: t("API tokens"), Screen: TokensPage },
    ...(me.admin
      ? [
          { path: "/users", icon: Users, label: t("Users"), Screen: UsersPage },
          { path: "/audit", icon: ScrollText, label: t("Audit"), Screen: AuditPage },
        ]
      : []),
  ];
  const current = screens.find(({ path }) => path === location);
  return (
    <div className="shell">
      <nav className="sidebar" aria-label={t("Main")}>
        <Brand />
        {screens.map(({ path, icon: Icon, label }) => (
          <Link key={path} to={path} className="nav-item" aria-current={path === location ? "page" : undefined}>
            <Icon aria-hidden />
            <span className="grow">{label}</span>
            {path === "/inbox" && <InboxCount />}
          </Link>
        ))}
        <span className="grow" />
        <Menu
          items={[...preferenceItems(), { icon: LogOut, label: t("Sign out"), apart: true, onSelect: signOut }]}
          trigger={
            <button type="button" className="nav-item" aria-label={t("Account and appearance")}>
              <span className="avatar">{Array.from(me.id)[0]}</span>
              <span className="grow ellipsis">{me.id}</span>
              <ChevronsUpDown aria-hidden />
            </button>
          }
        />
      </nav>
      <main>
        <Suspense fallback={<Loading />}>
          {current ? <current.Screen /> : <Empty icon={Compass} title={t("There is no such page")} />}
        </Suspense>
      </main>
    </div>
  );
}
