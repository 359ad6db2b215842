import { useMutation } from "@tanstack/react-query";
import { Check, CloudAlert, LoaderCircle } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { useStore } from "zustand";
import { access, api, isPassing } from "@/api/client";
import { refresh } from "@/api/queries";
import type { Workflow } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { messageOf, Note } from "@/ui/States";
import { exportGraph } from "@/pages/workflowActions";
import type { Draft } from "./draft";

export function SaveState({ draft }: { draft: Draft }) {
  const { state } = useStore(draft.saving);
  const trouble = state === "failed" || state === "conflict";
  return (
    <span className={trouble ? "save-state trouble" : "save-state"} role="status">
      {trouble ? (
        <CloudAlert aria-hidden />
      ) : state === "saving" ? (
        <LoaderCircle className="spin" aria-hidden />
      ) : (
        <Check aria-hidden />
      )}
      {trouble ? t("Not saved") : state === "saving" ? t("Saving…") : t("Saved")}
    </span>
  );
}

function Conflict({ draft, workflow }: { draft: Draft; workflow: Workflow }) {
  const [, navigate] = useLocation();
  const [asking, setAsking] = useState(true);
  const takeTheirs = async () => {
    draft.adopt(await api("get", "/api/workflows/{}", { ids: [draft.id] }));
    await refresh("workflow");
  };
  const reload = useMutation({ mutationFn: takeTheirs });
  const saveCopy = useMutation({
    mutationFn: async () => {
      const body = {
        name: t("%{name} (copy)", { name: workflow.name }),
        description: workflow.description,
        graph: { ...draft.graph },
      };
      const { id } = await api("post", "/api/workflows", { body });
      await takeTheirs();
      navigate(`/workflows/${id}`);
    },
  });
  const title = t("Someone else has changed this draft");
  return (
    <div className="banner">
      <Note tone="error">
        <span className="row">
          <span className="grow">{title}</span>
          <Button small onClick={() => setAsking(true)}>
            {t("Choose what to keep")}
          </Button>
        </span>
      </Note>
      {asking && (
        <Dialog
          title={title}
          description={t(
            "Your latest changes are not saved. Reload to go on from their version, or keep yours as a copy.",
          )}
          onClose={() => setAsking(false)}
        >
          <footer>
            {/* An embedded page opens one workflow only, so its copy is a file. */}
            {access.embedded ? (
              <Button kind="primary" onClick={() => exportGraph(workflow.name, draft.graph)}>
                {t("Download mine")}
              </Button>
            ) : (
              <Button kind="primary" busy={saveCopy.isPending} onClick={() => saveCopy.mutate()}>
                {t("Save mine as a copy")}
              </Button>
            )}
            <Button busy={reload.isPending} onClick={() => reload.mutate()}>
              {t("Reload theirs")}
            </Button>
          </footer>
        </Dialog>
      )}
    </div>
  );
}

export function SaveTrouble({ draft, workflow }: { draft: Draft; workflow: Workflow }) {
  const { state, error } = useStore(draft.saving);
  if (state === "conflict") return <Conflict draft={draft} workflow={workflow} />;
  if (!error) return null;
  return (
    <div className="banner">
      <Note tone="error">
        {messageOf(error)} {isPassing(error) && t("Your changes are kept here, and saving is tried again.")}
      </Note>
    </div>
  );
}
