import type { ReactNode } from "react";
import type { Pages } from "@/api/queries";
import { t } from "@/i18n";
import { Button } from "./Button";
import { Failed, Loading } from "./States";

export function Page({
  title,
  text,
  actions,
  children,
}: {
  title: string;
  text?: string;
  actions?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className="page">
      <div className="stack">
        <header>
          <div className="grow">
            <h1>{title}</h1>
            {text && <p className="muted">{text}</p>}
          </div>
          {actions}
        </header>
        {children}
      </div>
    </div>
  );
}

interface PagedProps<T> {
  pages: Pages<T>;
  empty: ReactNode;
}

/** A list's items with a way to more of them, or its loading, error or empty state. */
export function Paged<T>({ pages, empty, children }: PagedProps<T> & { children: (items: T[]) => ReactNode }) {
  const items = pages.data?.pages.flatMap((page) => page.items);
  if (!items) return pages.isError ? <Failed error={pages.error} onRetry={() => pages.refetch()} /> : <Loading />;
  if (items.length === 0) return <div className="sheet">{empty}</div>;
  return (
    <>
      {children(items)}
      {pages.hasNextPage && (
        <Button className="more" busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
          {t("Show more")}
        </Button>
      )}
    </>
  );
}

export function PagedTable<T>({
  columns,
  row,
  ...paged
}: PagedProps<T> & { columns: string[]; row: (item: T) => ReactNode[] }) {
  return (
    <Paged {...paged}>
      {(items) => (
        <div className="sheet">
          <table className="table">
            <thead>
              <tr>
                {columns.map((column, index) => (
                  <th key={index}>{column}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {items.map((item, index) => (
                <tr key={(item as { id?: string }).id ?? index}>
                  {row(item).map((cell, at) => (
                    <td key={at}>{cell}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Paged>
  );
}
