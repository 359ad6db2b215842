import { useState } from "react";
import { api } from "@/api/client";
import { refresh, useVersion } from "@/api/queries";
import { graphOf, type Trigger, type Workflow } from "@/api/types";
import { useMe } from "@/app/session";
import { SchemaForm } from "@/forms/SchemaForm";
import { hasFields } from "@/forms/scope";
import { TimeZoneInput } from "@/forms/TimeZoneInput";
import { t, type Text } from "@/i18n";
import { asObject } from "@/lib/json";
import { FormDialog } from "@/ui/Dialog";
import { Field, Section } from "@/ui/Field";
import { Segmented, Select, Switch, TextInput } from "@/ui/inputs";

/** The last three fields of a cron line. */
const DAYS: Record<string, Text> = {
  "* * *": "Every day",
  "* * MON-FRI": "Monday to Friday",
  "* * MON": "Every Monday",
  "1 * *": "The first of each month",
};

/** The common schedules are chosen by day and time. Any other is typed as cron. */
function CronFields({ cron, onChange }: { cron: string; onChange: (cron: string) => void }) {
  const [, minute, hour, days = ""] = /^(\d\d?) (\d\d?) (.+)$/.exec(cron) ?? [];
  const time = minute && hour ? `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}` : "";
  const set = (newDays: string, newTime: string) =>
    newDays && newTime && onChange(`${newTime.split(":").map(Number).toReversed().join(" ")} ${newDays}`);
  const options = Object.entries(DAYS).map(([value, label]) => ({ value, label: t(label) }));
  return (
    <>
      <div className="pair">
        <Field label={t("Days")}>
          <Select
            value={days in DAYS ? days : ""}
            options={options}
            placeholder={days in DAYS ? undefined : t("As the cron line says")}
            onChange={(next) => set(next, time || "09:00")}
          />
        </Field>
        <Field label={t("At")}>
          <TextInput type="time" disabled={!time} value={time} onChange={(next) => set(days, next)} />
        </Field>
      </div>
      <Field label="Cron" help={t("Minute, hour, day, month and weekday. `*/15 * * * *` is every quarter of an hour.")}>
        <TextInput required className="input mono" value={cron} onChange={onChange} />
      </Field>
    </>
  );
}

interface Props {
  workflow: Workflow;
  trigger?: Trigger;
  onMade: (trigger: Trigger & { secret?: string | null }) => void;
  onClose: () => void;
}

export function TriggerDialog({ workflow, trigger, onMade, onClose }: Props) {
  const me = useMe();
  const [kind, setKind] = useState(trigger?.kind ?? "schedule");
  const [name, setName] = useState(trigger?.name ?? "");
  const [userId, setUserId] = useState(me.id);
  const [cron, setCron] = useState(trigger?.cron ?? "0 9 * * MON-FRI");
  const [timezone, setTimezone] = useState(trigger?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
  const [missed, setMissed] = useState(trigger?.missed ?? "latest");
  const [inputs, setInputs] = useState(asObject(trigger?.inputs));
  const version = useVersion(workflow.id, workflow.latestVersionId).data;
  const schema = asObject(version && graphOf(version).inputSchema);

  const save = async () => {
    const body = { name, inputs, ...(kind === "schedule" && { cron, timezone, missed }) };
    if (trigger) await api("patch", "/api/workflows/{}/triggers/{}", { ids: [workflow.id, trigger.id], body });
    else
      onMade(await api("post", "/api/workflows/{}/triggers", { ids: [workflow.id], body: { ...body, kind, userId } }));
    await refresh("triggers");
  };
  const kinds = [
    { value: "schedule", label: t("Schedule") },
    { value: "webhook", label: "Webhook" },
  ];
  return (
    <FormDialog
      title={trigger ? t("Edit the trigger") : t("Add a trigger")}
      action={t("Save")}
      onSubmit={save}
      onClose={onClose}
    >
      {!trigger && (
        <Segmented
          label={t("Kind")}
          value={kind}
          options={kinds}
          onChange={(next) => setKind(next === "webhook" ? next : "schedule")}
        />
      )}
      <Field label={t("Name")}>
        <TextInput value={name} onChange={setName} />
      </Field>
      {kind === "schedule" && (
        <>
          <CronFields cron={cron} onChange={setCron} />
          <Field label={t("Time zone")}>
            <TimeZoneInput value={timezone} onChange={setTimezone} />
          </Field>
          <Field
            inline
            label={t("Catch up")}
            help={t("After the server was down, run once for the latest time that was missed.")}
          >
            <Switch value={missed === "latest"} onChange={(on) => setMissed(on ? "latest" : "skip")} />
          </Field>
        </>
      )}
      {!trigger && me.admin && (
        <Field label={t("Runs as")}>
          <TextInput required value={userId} onChange={setUserId} />
        </Field>
      )}
      {hasFields(schema) && (
        <Section
          open={kind === "schedule"}
          title={kind === "schedule" ? t("Inputs") : t("Inputs that a delivery cannot change")}
        >
          <SchemaForm
            schema={{ ...schema, required: [] }}
            value={inputs}
            onChange={(next) => setInputs(asObject(next))}
          />
        </Section>
      )}
    </FormDialog>
  );
}
