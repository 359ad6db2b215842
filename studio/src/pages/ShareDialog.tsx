import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "@/api/client";
import { refresh, useAll } from "@/api/queries";
import type { Permission, WorkflowSummary } from "@/api/types";
import { RemoveButton } from "@/forms/Rows";
import { t, type Text } from "@/i18n";
import { Button } from "@/ui/Button";
import { Copyable } from "@/ui/CopyButton";
import { Dialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { Checkbox, TextInput } from "@/ui/inputs";
import { Await, ErrorNote } from "@/ui/States";

const RIGHTS: [Permission, Text][] = [
  ["run", "Run"],
  ["edit", "Edit"],
  ["publish", "Publish"],
  ["view_sensitive_output", "See all data"],
];

export function ShareDialog({ workflow, onClose }: { workflow: WorkflowSummary; onClose: () => void }) {
  const [name, setName] = useState("");
  const grants = useAll(["grants", workflow.id], () => api("get", "/api/workflows/{}/grants", { ids: [workflow.id] }));
  const change = useMutation({
    mutationFn: async ({ subject, permissions }: { subject: string; permissions?: Permission[] }) => {
      const ids = [workflow.id, subject];
      await (permissions
        ? api("put", "/api/workflows/{}/grants/{}", { ids, body: { permissions } })
        : api("delete", "/api/workflows/{}/grants/{}", { ids }));
      await refresh("grants");
    },
    scope: { id: "grants" },
    meta: { showsErrors: true },
  });
  const add = () => {
    const subject = name.trim();
    const permissions = grants.data?.find((grant) => grant.subject === subject)?.permissions ?? ["view"];
    change.mutate({ subject, permissions }, { onSuccess: () => setName("") });
  };
  return (
    <Dialog
      size="wide"
      title={t("Share “%{name}”", { name: workflow.name })}
      description={t("Everyone listed can see the graph and how its runs went. Tick what else they may do.")}
      onClose={onClose}
    >
      <div className="dialog-body stack">
        <form
          className="row"
          onSubmit={(event) => {
            event.preventDefault();
            add();
          }}
        >
          <TextInput
            required
            label={t("User or group")}
            placeholder={t("A user's name, or group:name")}
            value={name}
            onChange={setName}
          />
          <Button type="submit" kind="primary" disabled={!grants.data}>
            {t("Add")}
          </Button>
        </form>
        <ErrorNote error={change.error} />
        <div className="row grant">
          <span className="grow strong ellipsis">{workflow.ownerId}</span>
          <span className="badge">{t("Owner")}</span>
        </div>
        <Await query={grants}>
          {(items) =>
            items.map(({ subject, permissions: saved }) => {
              const permissions =
                change.isPending && change.variables.subject === subject
                  ? (change.variables.permissions ?? saved)
                  : saved;
              return (
                <div key={subject} className="row wrap grant" role="group" aria-label={subject}>
                  <span className="grow strong ellipsis">{subject}</span>
                  {RIGHTS.map(([right, label]) => (
                    <Checkbox
                      key={right}
                      label={t(label)}
                      value={permissions.includes(right)}
                      onChange={(on) =>
                        change.mutate({
                          subject,
                          permissions: [...new Set<Permission>(["view", right, ...permissions])].filter(
                            (other) => on || other !== right,
                          ),
                        })
                      }
                    />
                  ))}
                  <RemoveButton onClick={() => change.mutate({ subject })} />
                </div>
              );
            })
          }
        </Await>
        <Field label={t("Link")} help={t("It opens only for those who are listed, and for admins.")}>
          <Copyable text={`${location.origin}${location.pathname}#/workflows/${workflow.id}`} />
        </Field>
      </div>
    </Dialog>
  );
}
