import { useMutation } from "@tanstack/react-query";
import { CalendarClock, Copy, KeyRound, Pencil, Plus, Trash2, Webhook } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api } from "@/api/client";
import { refresh, usePages } from "@/api/queries";
import { can, type Trigger, type Workflow } from "@/api/types";
import { useMe } from "@/app/session";
import { WorkflowFrame } from "@/app/WorkflowFrame";
import { t } from "@/i18n";
import { dateTime } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Copyable, copyText } from "@/ui/CopyButton";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { Switch } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { Page, PagedTable } from "@/ui/Page";
import { SecretDialog } from "@/ui/SecretDialog";
import { Empty } from "@/ui/States";
import { Time } from "@/ui/Time";
import { TriggerDialog } from "./TriggerDialog";

const addressOf = ({ path }: Trigger) => new URL(`.${path}`, location.href).href;
const nameOf = ({ name, kind }: Trigger) => name || (kind === "schedule" ? t("Schedule") : "Webhook");

function Named({ trigger }: { trigger: Trigger }) {
  const { kind, enabled, cron, timezone, problem, lastError } = trigger;
  return (
    <div className="named">
      <span className="node-icon" data-hue={enabled ? "blue" : "grey"}>
        {kind === "schedule" ? <CalendarClock aria-hidden /> : <Webhook aria-hidden />}
      </span>
      <div>
        <div className="strong ellipsis">{nameOf(trigger)}</div>
        <div className="muted mono ellipsis">{kind === "schedule" ? `${cron} · ${timezone}` : trigger.path}</div>
        <div className="field-problem">{problem ?? lastError?.message}</div>
      </div>
    </div>
  );
}

export default function TriggersPage({ workflow }: { workflow: Workflow }) {
  const me = useMe();
  const [opened, open] = useState<{ what: "edit" | "delete" | "renew"; trigger?: Trigger }>();
  const [made, setMade] = useState<Trigger & { secret?: string | null }>();
  const triggers = usePages(
    ["triggers", workflow.id],
    (cursor) => api("get", "/api/workflows/{}/triggers", { ids: [workflow.id], query: { cursor } }),
    15_000,
  );
  const toggle = useMutation({
    mutationFn: ({ id, enabled }: Trigger) =>
      api("patch", "/api/workflows/{}/triggers/{}", { ids: [workflow.id, id], body: { enabled: !enabled } }),
    onSuccess: () => refresh("triggers"),
  });
  const [chosen, close] = [opened?.trigger, () => open(undefined)];
  const ids = [workflow.id, chosen?.id ?? ""];
  const mayAdd = can(workflow, "run") && workflow.status !== "archived" && workflow.latestVersionId;
  const add = mayAdd && (
    <Button kind="primary" icon={Plus} onClick={() => open({ what: "edit" })}>
      {t("Add a trigger")}
    </Button>
  );
  const menuOf = (trigger: Trigger) => {
    const [controls, isWebhook] = [me.admin || me.id === trigger.userId, trigger.kind === "webhook"];
    return [
      controls && { icon: Pencil, label: t("Edit"), onSelect: () => open({ what: "edit", trigger }) },
      isWebhook && { icon: Copy, label: t("Copy the address"), onSelect: () => copyText(addressOf(trigger)) },
      isWebhook &&
        controls && {
          icon: KeyRound,
          label: t("Replace the secret"),
          onSelect: () => open({ what: "renew", trigger }),
        },
      { icon: Trash2, label: t("Delete"), danger: true, onSelect: () => open({ what: "delete", trigger }) },
    ];
  };
  return (
    <WorkflowFrame workflow={workflow} tab="triggers">
      <Page
        title={t("Triggers")}
        text={t("They start the latest published version, on a schedule or when another system calls.")}
        actions={add}
      >
        <PagedTable
          pages={triggers}
          empty={
            <Empty
              icon={CalendarClock}
              title={t("No triggers")}
              text={workflow.latestVersionId ? undefined : t("Publish the workflow first.")}
            />
          }
          columns={[t("Name"), t("Runs as"), t("Next run"), t("Last run"), t("Enabled"), ""]}
          row={(trigger) => [
            <Named key="name" trigger={trigger} />,
            trigger.userId,
            trigger.nextAt ? dateTime(trigger.nextAt) : "–",
            trigger.lastRunId ? (
              <Link key="last" className="link" to={`/runs/${trigger.lastRunId}`}>
                <Time at={trigger.lastAt} />
              </Link>
            ) : (
              "–"
            ),
            <Switch
              key="enabled"
              label={t("Enabled")}
              value={trigger.enabled}
              onChange={() => toggle.mutate(trigger)}
            />,
            <Menu key="menu" items={menuOf(trigger)} />,
          ]}
        />
      </Page>
      {opened?.what === "edit" && (
        <TriggerDialog workflow={workflow} trigger={chosen} onMade={setMade} onClose={close} />
      )}
      {opened?.what === "renew" && (
        <FormDialog
          danger
          title={t("Replace the secret")}
          description={t("The old one stops working at once.")}
          action={t("Replace the secret")}
          onSubmit={() => api("post", "/api/workflows/{}/triggers/{}/secret", { ids }).then(setMade)}
          onClose={close}
        />
      )}
      {opened?.what === "delete" && chosen && (
        <FormDialog
          danger
          title={t("Delete “%{name}”?", { name: nameOf(chosen) })}
          action={t("Delete")}
          onSubmit={() => api("delete", "/api/workflows/{}/triggers/{}", { ids }).then(() => refresh("triggers"))}
          onClose={close}
        />
      )}
      {made?.secret && !opened && (
        <SecretDialog
          title={t("The webhook's secret")}
          text={t("Copy it now. It will not be shown again.")}
          secret={made.secret}
          onClose={() => setMade(undefined)}
        >
          <Field
            label={t("Address")}
            help={t(
              "POST the inputs as JSON, with the secret in `X-Webhook-Secret`. Deliveries with the same `X-Delivery-Id` start one run.",
            )}
          >
            <Copyable text={addressOf(made)} />
          </Field>
        </SecretDialog>
      )}
    </WorkflowFrame>
  );
}
