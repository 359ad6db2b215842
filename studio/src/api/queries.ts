import {
  keepPreviousData,
  MutationCache,
  QueryClient,
  useInfiniteQuery,
  useQuery,
  type InfiniteData,
  type UseInfiniteQueryResult,
} from "@tanstack/react-query";
import type { NodeType, NodeTypes } from "@/graph/types";
import { asObject, type JsonObject } from "@/lib/json";
import { toastError } from "@/ui/toast";
import { api, isPassing } from "./client";

export const queries = new QueryClient({
  // Structural sharing would copy objects into plain ones, which lose their key order. The server may be on this
  // machine, so the browser's idea of being offline says nothing.
  defaultOptions: {
    queries: {
      retry: (failures, error) => isPassing(error) && failures < 2,
      structuralSharing: false,
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onError: (error, _input, _context, mutation) => mutation.meta?.showsErrors || toastError(error),
  }),
});

/** Loads again whatever is cached under these names. */
export const refresh = (...names: string[]) =>
  Promise.all(names.map((name) => queries.invalidateQueries({ queryKey: [name] })));

interface Page<T> {
  items: T[];
  nextCursor?: string | null;
}

export type Pages<T> = UseInfiniteQueryResult<InfiniteData<Page<T>>>;

export function usePages<T>(
  key: unknown[],
  load: (cursor?: string) => Promise<Page<T>>,
  refetchInterval?: number,
): Pages<T> {
  return useInfiniteQuery({
    queryKey: key,
    queryFn: ({ pageParam }) => load(pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.nextCursor ?? undefined,
    placeholderData: keepPreviousData,
    refetchInterval,
  });
}

type LoadPage<T> = (query: { limit: number; cursor?: string }) => Promise<Page<T>>;

export async function loadAll<T>(load: LoadPage<T>): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await load({ limit: 1000, cursor });
    items.push(...page.items);
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
  return items;
}

/** Every item of a list, for a picker. */
export function useAll<T>(key: unknown[], load: LoadPage<T>, enabled = true) {
  return useQuery({ queryKey: [...key, "all"], queryFn: () => loadAll(load), staleTime: 5000, enabled });
}

export interface Catalog {
  types: NodeTypes;
  filters: Record<string, string>;
  settingsSchema: JsonObject;
}

export function useCatalog() {
  const queryFn = async (): Promise<Catalog> => {
    const { items, filters, settingsSchema } = await api("get", "/api/workflows/node-types");
    return {
      types: new Map(items.map((type) => [type.type, type as NodeType])),
      filters,
      settingsSchema: asObject(settingsSchema),
    };
  };
  return useQuery({ queryKey: ["catalog"], queryFn, staleTime: Infinity });
}

export const useWorkflow = (id: string) =>
  useQuery({ queryKey: ["workflow", id], queryFn: () => api("get", "/api/workflows/{}", { ids: [id] }) });

export function useVersion(workflowId: string, versionId?: string | null) {
  return useQuery({
    queryKey: ["version", workflowId, versionId],
    queryFn: () => api("get", "/api/workflows/{}/versions/{}", { ids: [workflowId, versionId ?? ""] }),
    enabled: !!versionId,
    staleTime: Infinity,
  });
}

export const useVersions = (workflowId: string) =>
  useAll(["versions", workflowId], (query) => api("get", "/api/workflows/{}/versions", { ids: [workflowId], query }));

export function useTables(sourceId: string) {
  return useQuery({
    queryKey: ["tables", sourceId],
    queryFn: async () => (await api("post", "/api/workflows/data-sources/{}/introspect", { ids: [sourceId] })).tables,
    enabled: !!sourceId,
    staleTime: 60_000,
    retry: false,
  });
}

export const useInbox = () =>
  usePages(["inbox"], (cursor) => api("get", "/api/workflows/inbox", { query: { cursor } }), 10_000);
