import type { WorkflowLineEntity } from "@flowgram.ai/free-layout-editor";
import { Plus, Repeat, Trash2 } from "lucide-react";
import { remove } from "@/graph/edit";
import { edgeKey } from "@/graph/walk";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { wireOf } from "./drawing";
import { useCanvas } from "./model";

/** The middle of an edge: tools while it is pointed at, and on a loop's way back, how often it may be taken. */
export function WireLabel({
  line,
  selected,
  hovered,
}: {
  line: WorkflowLineEntity;
  selected?: boolean;
  hovered?: boolean;
}) {
  const { editing, scene } = useCanvas();
  const wire = wireOf(line);
  // A removed line stays mounted for a moment, and has no middle any more.
  if (!wire || line.disposed || line.isDrawing) return null;
  const style = { left: line.center.labelX, top: line.center.labelY };
  if (editing && (selected || hovered))
    return (
      <div className="wire-label tools" style={style}>
        {!wire.closesLoop && (
          <IconButton
            small
            icon={Plus}
            label={t("Insert a node")}
            onClick={(event) => editing.offer({ on: wire.edge }, { x: event.clientX, y: event.clientY })}
          />
        )}
        <IconButton
          small
          icon={Trash2}
          label={t("Remove the connection")}
          onClick={() => editing.change((graph) => remove(graph, [edgeKey(wire.edge)]))}
        />
      </div>
    );
  if (!wire.closesLoop) return null;
  const passes = scene.cards.get(wire.edge.source)?.node.config?.maxIterations;
  return (
    <div className="wire-label" style={style}>
      <Repeat aria-hidden />
      {typeof passes === "number" ? t("up to %{count} passes", { count: passes }) : t("repeat")}
    </div>
  );
}
