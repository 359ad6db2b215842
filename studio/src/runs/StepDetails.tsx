import { useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { api } from "@/api/client";
import type { Artifact, Run } from "@/api/types";
import { t } from "@/i18n";
import { count, duration } from "@/lib/format";
import { asList, asObject, asText } from "@/lib/json";
import { IconButton } from "@/ui/Button";
import { DataView } from "@/ui/DataView";
import { Section } from "@/ui/Field";
import { Select } from "@/ui/inputs";
import { ErrorNote, Loading, Note } from "@/ui/States";
import { StatusBadge, statusLabel } from "@/ui/Status";
import { Files } from "./Files";
import { QuestionForm } from "./QuestionForm";
import { RunError, StreamedText, Tools } from "./StepParts";
import type { Step } from "./story";
import { whereabouts } from "./Timeline";

export function PassPicker({ steps, step, onPick }: { steps: Step[]; step: Step; onPick: (step: Step) => void }) {
  const index = steps.indexOf(step);
  const go = (to?: Step) => to && onPick(to);
  // A list of thousands would be slow to draw; failures are listed wherever they are.
  const listed = steps.filter((other, at) => Math.abs(at - index) < 250 || other.status === "failed" || at % 250 === 0);
  const options = listed.map(({ path, status }) => ({
    value: path,
    label: whereabouts(path) + (status === "completed" ? "" : ` · ${statusLabel(status)}`),
  }));
  return (
    <div className="row">
      <IconButton
        icon={ChevronLeft}
        label={t("Previous")}
        disabled={index === 0}
        onClick={() => go(steps[index - 1])}
      />
      <Select
        label={t("Pass or item")}
        value={step.path}
        options={options}
        onChange={(path) => go(steps.find((other) => other.path === path))}
      />
      <IconButton
        icon={ChevronRight}
        label={t("Next")}
        disabled={index === steps.length - 1}
        onClick={() => go(steps[index + 1])}
      />
    </div>
  );
}

export function Facts({ facts }: { facts: Record<string, React.ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).flatMap(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : (
          []
        ),
      )}
    </dl>
  );
}

export function StepDetails({ run, step }: { run: Run; step: Step }) {
  // Events hold previews only, so the whole input and result are fetched for the step that is being read.
  const record = useQuery({
    queryKey: ["execution", run.id, step.path, step.attempt, step.status],
    queryFn: async () =>
      (await api("get", "/api/workflows/runs/{}/nodes", { ids: [run.id], query: { path: step.path } })).items.at(-1) ??
      null,
    gcTime: 10_000,
  });
  const { input, output } = record.data ?? {};
  const result = asObject(output);
  const files = asList(result.artifacts) as unknown as Artifact[];
  const question = run.pendingInputs.find((pending) => pending.path === step.path);
  const { usage } = step;
  return (
    <>
      <Facts
        facts={{
          [t("Status")]: <StatusBadge status={step.status} />,
          [t("Time")]: step.durationMs !== undefined && duration(step.durationMs),
          [t("Tokens in / out")]: usage && `${count(usage.inputTokens)} / ${count(usage.outputTokens)}`,
          [t("Cost")]: usage?.costUsd && `$${usage.costUsd.toPrecision(2)}`,
          [t("Attempts")]: step.attempt > 1 && step.attempt,
        }}
      />
      {question && <QuestionForm runId={run.id} question={question} />}
      {step.error && <RunError detailed error={step.error} />}
      {asList(result.warnings).map((warning, index) => (
        <Note key={index} tone="warning">
          {asText(warning)}
        </Note>
      ))}
      {step.tools.length > 0 && (
        <div className="stack tight">
          <Tools step={step} />
        </div>
      )}
      {step.text && (step.status !== "completed" || output == null) && <StreamedText step={step} />}
      {files.length > 0 && <Files runId={run.id} files={files} />}
      {record.isPending && <Loading />}
      <ErrorNote error={record.error} />
      {output != null && step.status !== "skipped" && <DataView title={t("Output")} value={result.data} />}
      {input != null && <DataView title={t("Input")} value={input} />}
      {record.isSuccess && step.status === "completed" && output == null && (
        <Note>{t("What passes between nodes is shown only to those who may view sensitive output.")}</Note>
      )}
      {step.status === "skipped" && <p className="muted">{t("None of the connections that lead here was taken.")}</p>}
      {step.log.length > 0 && (
        <Section title={t("Log")} count={step.log.length}>
          <pre>{step.log.slice(-2000).join("\n")}</pre>
        </Section>
      )}
      {step.setbacks.length > 0 && (
        <Section title={t("Earlier attempts")} count={step.setbacks.length}>
          {step.setbacks.map((error, index) => (
            <RunError key={index} error={error} />
          ))}
        </Section>
      )}
    </>
  );
}
