import { useMutation } from "@tanstack/react-query";
import { Link2, Pencil, Plus, UserCheck, UserX } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { refresh, usePages } from "@/api/queries";
import type { User } from "@/api/types";
import { useMe } from "@/app/session";
import { t } from "@/i18n";
import { dateTime } from "@/lib/format";
import { useTitle } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { Switch, TextInput } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { Page, PagedTable } from "@/ui/Page";
import { Time } from "@/ui/Time";
import { SecretDialog } from "@/ui/SecretDialog";

function UserDialog({ user, onAdded, onClose }: { user?: User; onAdded: (id: string) => void; onClose: () => void }) {
  const [id, setId] = useState(user?.id ?? "");
  const [groups, setGroups] = useState(user?.groups.join(", ") ?? "");
  const [admin, setAdmin] = useState(user?.admin ?? false);
  const [managesDataSources, setManages] = useState(user?.managesDataSources ?? false);
  const save = async () => {
    const body = { admin, managesDataSources, groups: groups.split(/[\s,，、;；]+/).filter(Boolean) };
    if (user) await api("patch", "/api/auth/users/{}", { ids: [id], body });
    else onAdded((await api("post", "/api/auth/users", { body: { id: id.trim(), ...body } })).id);
    await refresh("users");
  };
  return (
    <FormDialog
      title={user ? user.id : t("Add a user")}
      action={user ? t("Save") : t("Add")}
      onSubmit={save}
      onClose={onClose}
    >
      {!user && (
        <Field required label={t("Name")} help={t("It cannot be changed later.")}>
          <TextInput required value={id} onChange={setId} />
        </Field>
      )}
      <Field
        label={t("Groups")}
        help={t("Separated by commas. Workflows, questions and data sources can be given to `group:name`.")}
      >
        <TextInput value={groups} onChange={setGroups} />
      </Field>
      <Field inline label={t("Admin")} help={t("May see and do everything.")}>
        <Switch value={admin} onChange={setAdmin} />
      </Field>
      <Field inline label={t("Manages data sources")}>
        <Switch value={admin || managesDataSources} disabled={admin} onChange={setManages} />
      </Field>
    </FormDialog>
  );
}

function Role({ user }: { user: User }) {
  if (user.disabled)
    return (
      <span className="badge" data-hue="red">
        {t("Disabled")}
      </span>
    );
  if (user.admin)
    return (
      <span className="badge" data-hue="violet">
        {t("Admin")}
      </span>
    );
  return <span className="badge">{user.managesDataSources ? t("Manages data sources") : t("Member")}</span>;
}

export default function UsersPage() {
  useTitle(t("Users"));
  const me = useMe();
  const [editing, edit] = useState<{ user?: User }>();
  const users = usePages(["users"], (cursor) => api("get", "/api/auth/users", { query: { cursor } }));
  const link = useMutation({
    mutationFn: (id: string) => api("post", "/api/auth/users/{}/sign-in-links", { ids: [id] }),
  });
  const toggle = useMutation({
    mutationFn: ({ id, disabled }: User) =>
      api("patch", "/api/auth/users/{}", { ids: [id], body: { disabled: !disabled } }),
    onSuccess: () => refresh("users"),
  });
  return (
    <Page
      title={t("Users")}
      text={t("Who may sign in, and in which groups.")}
      actions={
        <Button kind="primary" icon={Plus} onClick={() => edit({})}>
          {t("Add a user")}
        </Button>
      }
    >
      <PagedTable
        pages={users}
        empty={null}
        columns={[t("Name"), t("Role"), t("Groups"), t("Created"), ""]}
        row={(user) => [
          <span key="name" className="row strong">
            <span className="avatar" aria-hidden>
              {Array.from(user.id)[0]}
            </span>
            {user.id}
          </span>,
          <Role key="role" user={user} />,
          user.groups.join(", ") || "–",
          <Time key="created" at={user.createdAt} />,
          <Menu
            key="menu"
            items={[
              { icon: Pencil, label: t("Edit"), onSelect: () => edit({ user }) },
              !user.disabled && { icon: Link2, label: t("Make a sign-in link"), onSelect: () => link.mutate(user.id) },
              user.id !== me.id && {
                icon: user.disabled ? UserCheck : UserX,
                label: user.disabled ? t("Enable") : t("Disable"),
                danger: !user.disabled,
                onSelect: () => toggle.mutate(user),
              },
            ]}
          />,
        ]}
      />
      {editing && <UserDialog user={editing.user} onAdded={link.mutate} onClose={() => edit(undefined)} />}
      {link.data && !editing && (
        <SecretDialog
          title={t("Sign-in link for %{name}", { name: link.variables })}
          text={t("It works once, until %{time}.", { time: dateTime(link.data.expiresAt) })}
          secret={`${location.origin}${location.pathname}#/sign-in?code=${link.data.code}`}
          onClose={link.reset}
        />
      )}
    </Page>
  );
}
