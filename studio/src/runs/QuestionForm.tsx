import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { api } from "@/api/client";
import { refresh } from "@/api/queries";
import type { Artifact, PendingInput } from "@/api/types";
import { SchemaForm } from "@/forms/SchemaForm";
import { hasFields, startingValues } from "@/forms/scope";
import { ValueEditor } from "@/forms/ValueEditor";
import { fromCatalog, t } from "@/i18n";
import { humanize } from "@/lib/format";
import { asObject, type Json } from "@/lib/json";
import { Button } from "@/ui/Button";
import { Section } from "@/ui/Field";
import { Markdown } from "@/ui/Markdown";
import { ErrorNote, Note } from "@/ui/States";
import { toast } from "@/ui/toast";
import { Files } from "./Files";

export function QuestionForm({ runId, question }: { runId: string; question: PendingInput }) {
  const { resumeToken, prompt, actions, attachments } = question;
  const schema = asObject(question.formSchema);
  const uncertain = question.kind === "uncertain_effect";
  const form = useRef<HTMLFormElement>(null);
  const [values, setValues] = useState<Json | undefined>(() => startingValues(schema));
  const answer = useMutation({
    mutationFn: (action: string) =>
      api("post", "/api/workflows/runs/{}/resume", {
        ids: [runId],
        body: { resumeToken: resumeToken ?? "", action, values: asObject(values) },
      }),
    onSuccess: () => {
      toast(t("Your answer was sent"));
      return refresh("run", "inbox", "runs");
    },
    meta: { showsErrors: true },
  });
  return (
    <form ref={form} className="stack question" aria-label={t("Question")} onSubmit={(event) => event.preventDefault()}>
      {uncertain && (
        <Note tone="warning">
          {t("This step may or may not have taken effect. Check the other system before you choose.")}
        </Note>
      )}
      <Markdown text={prompt ?? ""} />
      {!!attachments?.length && <Files runId={runId} files={attachments as Artifact[]} />}
      {resumeToken ? (
        <>
          {hasFields(schema) && <SchemaForm schema={schema} value={values} onChange={setValues} />}
          {uncertain && !hasFields(schema) && (
            <Section title={t("The step's data, if you skip it")}>
              <ValueEditor fixed usual="object" value={values} onChange={setValues} />
            </Section>
          )}
          <ErrorNote error={answer.error} />
          <div className="row wrap actions">
            {actions.map((action, index) => (
              <Button
                key={action}
                kind={index === 0 && !uncertain ? "primary" : "plain"}
                busy={answer.isPending && answer.variables === action}
                disabled={answer.isPending}
                onClick={() => form.current?.reportValidity() && answer.mutate(action)}
              >
                {fromCatalog([`action.${action}`], humanize(action))}
              </Button>
            ))}
          </div>
        </>
      ) : (
        <p className="muted fine">{t("Someone else has to answer this.")}</p>
      )}
    </form>
  );
}
