import clsx from "clsx";
import { Ban, CircleCheck, CircleDashed, CircleX, Clock, Hand, LoaderCircle, type LucideIcon } from "lucide-react";
import { t, type Text } from "@/i18n";

const STATUSES: Record<string, [LucideIcon, Text]> = {
  queued: [Clock, "Queued"],
  running: [LoaderCircle, "Running"],
  awaiting_input: [Hand, "Waiting for an answer"],
  cancel_requested: [LoaderCircle, "Cancelling"],
  completed: [CircleCheck, "Completed"],
  failed: [CircleX, "Failed"],
  cancelled: [Ban, "Cancelled"],
  skipped: [CircleDashed, "Skipped"],
};

export function statusLabel(status: string): string {
  const known = STATUSES[status];
  return known ? t(known[1]) : status;
}

export function StatusIcon({ status }: { status: string }) {
  const Icon = STATUSES[status]?.[0] ?? Clock;
  return (
    <Icon
      className={clsx("status-icon", Icon === LoaderCircle && "spin")}
      data-status={status}
      role="img"
      aria-label={statusLabel(status)}
    />
  );
}

export function StatusBadge({ status }: { status: string }) {
  return (
    <span className="badge status" data-status={status}>
      <span aria-hidden className="row">
        <StatusIcon status={status} />
      </span>
      {statusLabel(status)}
    </span>
  );
}
