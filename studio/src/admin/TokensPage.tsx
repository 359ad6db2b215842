import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { refresh, useAll, usePages } from "@/api/queries";
import { useMe } from "@/app/session";
import { t } from "@/i18n";
import { useTitle } from "@/lib/hooks";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { Select, TextInput } from "@/ui/inputs";
import { Page, PagedTable } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { Time } from "@/ui/Time";
import { SecretDialog } from "@/ui/SecretDialog";

function NewToken({
  userId,
  onMade,
  onClose,
}: {
  userId: string;
  onMade: (secret: string) => void;
  onClose: () => void;
}) {
  const [name, setName] = useState("");
  const [days, setDays] = useState("90");
  const make = async () => {
    onMade(
      (
        await api("post", "/api/auth/tokens", {
          body: { name, userId, expiresInDays: days ? Number(days) : undefined },
        })
      ).token,
    );
    await refresh("tokens");
  };
  const options = [7, 30, 90, 365].map((count) => ({ value: String(count), label: t("In %{count} days", { count }) }));
  return (
    <FormDialog
      title={t("New token")}
      description={t("It can do all that %{name} can.", { name: userId })}
      action={t("Create")}
      onSubmit={make}
      onClose={onClose}
    >
      <Field required label={t("Name")}>
        <TextInput required placeholder={t("What will use it?")} value={name} onChange={setName} />
      </Field>
      <Field label={t("Expires")}>
        <Select value={days} options={options} placeholder={t("Never")} onChange={setDays} />
      </Field>
    </FormDialog>
  );
}

export default function TokensPage() {
  useTitle(t("API tokens"));
  const me = useMe();
  const [userId, setUserId] = useState(me.id);
  const [making, setMaking] = useState(false);
  const [secret, setSecret] = useState<string>();
  const [doomed, doom] = useState<{ id: string; name?: string | null }>();
  const users = useAll(["users"], (query) => api("get", "/api/auth/users", { query }), me.admin).data;
  const tokens = usePages(["tokens", userId], (cursor) =>
    api("get", "/api/auth/tokens", { query: { userId, cursor } }),
  );
  const actions = (
    <>
      {users && (
        <Select
          label={t("User")}
          value={userId}
          options={users.map(({ id }) => ({ value: id, label: id }))}
          onChange={setUserId}
        />
      )}
      <Button kind="primary" icon={Plus} onClick={() => setMaking(true)}>
        {t("New token")}
      </Button>
    </>
  );
  return (
    <Page title={t("API tokens")} text={t("For scripts, the command line and MCP clients.")} actions={actions}>
      <PagedTable
        pages={tokens}
        empty={<Empty icon={KeyRound} title={t("No tokens")} />}
        columns={[t("Name"), t("Created"), t("Expires"), ""]}
        row={(token) => [
          <span key="name" className="strong">
            {token.name || token.id}
          </span>,
          <Time key="created" at={token.createdAt} />,
          token.expiresAt ? <Time key="expires" at={token.expiresAt} /> : t("Never"),
          <Button key="revoke" small onClick={() => doom(token)}>
            {t("Revoke")}
          </Button>,
        ]}
      />
      {making && <NewToken userId={userId} onMade={setSecret} onClose={() => setMaking(false)} />}
      {secret && !making && (
        <SecretDialog
          title={t("The new token")}
          text={t("Copy it now. It will not be shown again.")}
          secret={secret}
          onClose={() => setSecret(undefined)}
        />
      )}
      {doomed && (
        <FormDialog
          danger
          title={t("Revoke “%{name}”?", { name: doomed.name || doomed.id })}
          description={t("Whatever uses this token stops working at once.")}
          action={t("Revoke")}
          onSubmit={() => api("delete", "/api/auth/tokens/{}", { ids: [doomed.id] }).then(() => refresh("tokens"))}
          onClose={() => doom(undefined)}
        />
      )}
    </Page>
  );
}
