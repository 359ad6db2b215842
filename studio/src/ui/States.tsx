import type { UseQueryResult } from "@tanstack/react-query";
import clsx from "clsx";
import { CircleAlert, CircleCheck, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { Component, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "./Button";

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function Loading() {
  return (
    <div className="state loading" role="status" aria-label={t("Loading…")}>
      <LoaderCircle className="spin" aria-hidden />
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  text?: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, text, children }: EmptyProps) {
  return (
    <div className="state">
      <span className="state-icon">
        <Icon aria-hidden />
      </span>
      <h3>{title}</h3>
      {text && <p className="muted">{text}</p>}
      {children && <div className="row">{children}</div>}
    </div>
  );
}

export function Failed({ error, onRetry }: { error: unknown; onRetry: () => unknown }) {
  return (
    <Empty icon={CircleAlert} title={t("This could not be loaded")} text={messageOf(error)}>
      <Button onClick={onRetry}>{t("Try again")}</Button>
      {/^#\/(workflows|runs)\//.test(location.hash) && (
        <a className="button ghost" href="#/">
          {t("All workflows")}
        </a>
      )}
    </Empty>
  );
}

const NOTE_ICONS = { info: Info, success: CircleCheck, warning: TriangleAlert, error: CircleAlert };

export function Note({ tone = "info", children }: { tone?: keyof typeof NOTE_ICONS; children: ReactNode }) {
  const Icon = NOTE_ICONS[tone];
  return (
    <div className={clsx("note", tone)} role={tone === "error" ? "alert" : undefined}>
      <Icon aria-hidden />
      <div className="grow">{children}</div>
    </div>
  );
}

export const ErrorNote = ({ error }: { error: unknown }) =>
  error ? <Note tone="error">{messageOf(error)}</Note> : null;

/** A query's data, or its loading or error state. */
export function Await<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.isError ? <Failed error={query.error} onRetry={() => query.refetch()} /> : <Loading />;
}

export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};
  static getDerivedStateFromError = (error: unknown) => ({ error });

  override componentDidCatch() {
    addEventListener("hashchange", () => this.setState({ error: undefined }), { once: true });
  }

  override render() {
    const { error } = this.state;
    return error ? <Failed error={error} onRetry={() => location.reload()} /> : this.props.children;
  }
}
