import { useQuery } from "@tanstack/react-query";
import { Plus, Sparkles } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { graphOf } from "@/api/types";
import { NodeIcon } from "@/canvas/appearance";
import { blankGraph } from "@/graph/insert";
import { places } from "@/graph/walk";
import { fromCatalog, t } from "@/i18n";
import { FormDialog } from "@/ui/Dialog";
import { Field } from "@/ui/Field";
import { TextInput } from "@/ui/inputs";
import { ErrorNote } from "@/ui/States";

export function NewWorkflow({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [name, setName] = useState("");
  const [start, setStart] = useState("blank");
  const query = useQuery({
    queryKey: ["examples"],
    queryFn: () => api("get", "/api/workflows/examples"),
    staleTime: Infinity,
  });
  const examples = (query.data?.items ?? []).map((example) => ({
    key: `example.${example.id}`,
    name: fromCatalog([`example.${example.id}`], example.name),
    description: fromCatalog([`about.example.${example.id}`], example.description ?? ""),
    graph: graphOf(example),
  }));
  const example = examples.find(({ key }) => key === start);
  const usualName = example?.name ?? t("Untitled workflow");

  const create = async () => {
    const body = {
      name: name.trim() || usualName,
      description: example?.description,
      graph: { ...(example?.graph ?? blankGraph()) },
    };
    navigate(`/workflows/${(await api("post", "/api/workflows", { body })).id}${start === "plan" ? "/plan" : ""}`);
  };
  const choice = (key: string, icons: ReactNode, title: string, text: string) => (
    <button key={key} type="button" className="choice" aria-pressed={start === key} onClick={() => setStart(key)}>
      <span className="icons">{icons}</span>
      <span className="strong">{title}</span>
      <span className="muted fine">{text}</span>
    </button>
  );
  return (
    <FormDialog size="wide" title={t("New workflow")} action={t("Create")} onSubmit={create} onClose={onClose}>
      <Field label={t("Name")}>
        <TextInput placeholder={usualName} value={name} onChange={setName} />
      </Field>
      <div className="pair">
        {choice(
          "blank",
          <span className="node-icon" data-hue="grey">
            <Plus aria-hidden />
          </span>,
          t("Blank"),
          t("Draw it yourself, node by node."),
        )}
        {choice(
          "plan",
          <span className="node-icon" data-hue="violet">
            <Sparkles aria-hidden />
          </span>,
          t("Plan from a sentence"),
          t("Say what you need, and choose among drafts."),
        )}
      </div>
      {examples.length > 0 && <h3>{t("Or start from an example")}</h3>}
      <ErrorNote error={query.error} />
      <div className="choices">
        {examples.map(({ key, name, description, graph }) => {
          const kinds = new Set(
            [...places(graph).values()]
              .map(({ node }) => node.type)
              .filter((type) => type !== "start" && type !== "output"),
          );
          return choice(
            key,
            [...kinds].slice(0, 6).map((type) => <NodeIcon key={type} type={type} />),
            name,
            description,
          );
        })}
      </div>
    </FormDialog>
  );
}
