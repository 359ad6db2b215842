import { Plug, ShieldX } from "lucide-react";
import { useEffect } from "react";
import { Redirect, Router } from "wouter";
import { memoryLocation } from "wouter/memory-location";
import { t } from "@/i18n";
import { Empty } from "@/ui/States";
import { startEmbedding, useEmbedding } from "./embedding";
import { usePreferences } from "./preferences";
import { MeContext } from "./session";
import { WorkflowRoutes } from "./WorkflowRoutes";

/** Moving about in the frame adds nothing to the host page's history. */
const { hook, navigate } = memoryLocation();
useEmbedding.subscribe((now, before) => now.workflowId !== before.workflowId && navigate("/"));

export function Embedded() {
  const { language } = usePreferences();
  const { user, workflowId, error } = useEmbedding();
  useEffect(startEmbedding, []);
  if (!workflowId && error)
    return <Empty icon={ShieldX} title={t("This page may not show the workflow")} text={error} />;
  if (!workflowId || !user)
    return (
      <Empty icon={Plug} title={t("Waiting for a ticket")} text={t("The page around this frame has to send one.")} />
    );
  return (
    <MeContext value={user}>
      <Router key={language} hook={hook}>
        <WorkflowRoutes otherwise={<Redirect to={`/workflows/${workflowId}`} />} />
      </Router>
    </MeContext>
  );
}
