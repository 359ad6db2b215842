import { lazy, Suspense, type ReactNode } from "react";
import { Route, Switch } from "wouter";
import { Loading } from "@/ui/States";
import { WithWorkflow } from "./WorkflowFrame";

const EditorPage = lazy(() => import("@/editor/EditorPage"));
const RunPage = lazy(() => import("@/runs/RunPage"));
const RunsPage = lazy(() => import("@/runs/RunsPage"));
const TriggersPage = lazy(() => import("@/triggers/TriggersPage"));
const VersionsPage = lazy(() => import("@/pages/VersionsPage"));

function WorkflowScreen({ id, tab }: { id: string; tab?: string }) {
  return (
    <WithWorkflow id={id}>
      {(workflow, catalog) => {
        if (tab === "runs") return <RunsPage workflow={workflow} />;
        if (tab === "triggers") return <TriggersPage workflow={workflow} />;
        if (tab === "versions") return <VersionsPage workflow={workflow} catalog={catalog} />;
        return <EditorPage workflow={workflow} catalog={catalog} planning={tab === "plan"} />;
      }}
    </WithWorkflow>
  );
}

/** The screens of one workflow, which are all that an embedded Studio has. Any other address shows `otherwise`. */
export function WorkflowRoutes({ otherwise }: { otherwise: ReactNode }) {
  return (
    <Suspense fallback={<Loading />}>
      <Switch>
        <Route path="/workflows/:id/:tab?">{({ id, tab }) => <WorkflowScreen key={id} id={id} tab={tab} />}</Route>
        <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        <Route>{otherwise}</Route>
      </Switch>
    </Suspense>
  );
}
