import { ago, dateTime } from "@/lib/format";

export function Time({ at }: { at?: string | null }) {
  if (!at) return <span className="faint">–</span>;
  return (
    <time dateTime={at} title={dateTime(at)}>
      {ago(at)}
    </time>
  );
}
