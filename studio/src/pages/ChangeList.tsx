import { diffWordsWithSpace } from "diff";
import { nodeTitle } from "@/canvas/appearance";
import type { Change, Diff, FieldChange } from "@/graph/diff";
import type { NodeTypes } from "@/graph/types";
import { allEdges, edgeKey, places } from "@/graph/walk";
import { t, type Text } from "@/i18n";
import { stringify, type Json } from "@/lib/json";

const LABELS: Record<Change, Text> = { added: "Added", removed: "Removed", changed: "Changed" };
const SHOWN = 200;

function Words({ path, before, after }: FieldChange) {
  const sameKind = typeof (before ?? "") === "string" && typeof (after ?? "") === "string";
  const text = (value?: Json) => (sameKind ? String(value ?? "") : stringify(value, 2));
  const whole = [
    { value: text(before), removed: true, added: false },
    { value: text(after), removed: false, added: true },
  ];
  const parts = diffWordsWithSpace(text(before), text(after), { timeout: 100 }) ?? whole;
  return (
    <div>
      <code className="muted">{path.replace(/^config\./, "")}</code>
      <pre>
        {parts.map(({ value, added, removed }, index) =>
          added ? (
            <ins key={index} data-change="added">
              {value}
            </ins>
          ) : removed ? (
            <del key={index} data-change="removed">
              {value}
            </del>
          ) : (
            value
          ),
        )}
      </pre>
    </div>
  );
}

/** What differs between two graphs, in words. With `only`, for that node alone. */
export function ChangeList({
  diff: { union, changes, fields },
  types,
  only,
}: {
  diff: Diff;
  types: NodeTypes;
  only?: string;
}) {
  const titleOf = (id: string) => {
    const node = places(union).get(id)?.node;
    return node ? nodeTitle(node, types) : id;
  };
  const edges = new Map(
    allEdges(union).map((edge) => [
      edgeKey(edge),
      `${titleOf(edge.source)}${edge.sourcePort ? ` (${edge.sourcePort})` : ""} → ${titleOf(edge.target)}`,
    ]),
  );
  const own: [string, Change][] = fields.get("")?.length ? [["", "changed"]] : [];
  const listed = [...own, ...changes].filter(([key]) => !only || key === only);
  if (listed.length === 0) return <p className="muted">{t("No differences, apart from the layout.")}</p>;
  return (
    <div className="stack changes">
      {listed.slice(0, SHOWN).map(([key, change]) => (
        <div key={key} className="stack tight change">
          <div className="row">
            <span className="badge" data-change={change}>
              {t(LABELS[change])}
            </span>
            <span className={edges.has(key) ? "muted" : "strong"}>
              {edges.get(key) ?? (key ? titleOf(key) : t("Workflow"))}
            </span>
          </div>
          {fields.get(key)?.map((field) => (
            <Words key={field.path} {...field} />
          ))}
        </div>
      ))}
      {listed.length > SHOWN && <p className="muted">{t("And more (%{count})", { count: listed.length - SHOWN })}</p>}
    </div>
  );
}
