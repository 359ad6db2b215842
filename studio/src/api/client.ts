/** Requests, typed by the OpenAPI document. A route is written with `{}` for each id: `/api/workflows/{}/runs`. */
import { createParser } from "eventsource-parser";
import { t } from "@/i18n";
import { asObject, asText, parse, stringify, type JsonObject } from "@/lib/json";
import type { paths } from "./schema";

export class ApiError extends Error {
  constructor(
    /** 0 if the server could not be reached. */
    readonly status: number,
    message: string,
    readonly code = "",
    readonly details: JsonObject = {},
  ) {
    super(message);
  }
}

/** Whether the same request might work a moment later. */
export const isPassing = (error: unknown): boolean =>
  !(error instanceof ApiError) || error.status === 0 || error.status === 429 || error.status >= 500;

/** A page signs in by cookie. An embedded one holds a token, in memory only. */
export const access: { embedded?: boolean; token?: string; onRefused?: () => void } = {};

type Method = "get" | "post" | "put" | "patch" | "delete";
type Blanked<P> = P extends `${infer Head}{${string}}${infer Tail}` ? `${Head}{}${Blanked<Tail>}` : P;
type Routes<M extends Method> = { [P in keyof paths as paths[P][M] extends object ? Blanked<P> : never]: paths[P][M] };
type OperationOf<M extends Method, R> = Routes<M> extends Record<R & string, infer Operation> ? Operation : never;
type JsonOf<T> = T extends { content: { "application/json": infer Body } } ? Body : undefined;
type Reply<Operation> = Operation extends { responses: infer All } ? JsonOf<All[keyof All & (200 | 201 | 204)]> : never;

interface Options<Operation> {
  ids?: (string | number)[];
  query?: Operation extends { parameters: { query?: infer Query } } ? Query : never;
  body?: Operation extends { requestBody?: infer Body } ? JsonOf<Body> | FormData : never;
  signal?: AbortSignal;
}

async function refusal(response: Response): Promise<ApiError> {
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const error = asObject(isJson ? parse(await response.text()) : undefined);
  const message = asText(error.message) || t("The server answered with status %{status}.", { status: response.status });
  return new ApiError(response.status, message, asText(error.code), asObject(error.details));
}

export async function send<M extends Method, R extends keyof Routes<M> & string>(
  method: M,
  route: R,
  options: Options<OperationOf<M, R>> = {},
): Promise<Response> {
  const { body, signal } = options;
  const ids = [...(options.ids ?? [])];
  const query = Object.entries(options.query ?? {}).flatMap(([key, value]) =>
    value == null || value === "" ? [] : [[key, String(value)]],
  );
  // Relative to the page, so that the Studio works under a reverse proxy's prefix.
  const url = `.${route.replaceAll("{}", () => encodeURIComponent(ids.shift() ?? ""))}${query.length ? `?${new URLSearchParams(query)}` : ""}`;
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(url, {
    method: method.toUpperCase(),
    signal,
    credentials: access.embedded ? "omit" : "same-origin",
    headers: {
      ...(isJson && { "Content-Type": "application/json" }),
      ...(access.token && { Authorization: `Bearer ${access.token}` }),
    },
    body: isJson ? stringify(body) : (body as FormData | undefined),
  }).catch((error: unknown) => {
    throw signal?.aborted ? error : new ApiError(0, t("The server cannot be reached. Check the connection."));
  });
  if (response.status === 401) access.onRefused?.();
  if (!response.ok) throw await refusal(response);
  return response;
}

export async function api<M extends Method, R extends keyof Routes<M> & string>(
  method: M,
  route: R,
  options?: Options<OperationOf<M, R>>,
): Promise<Reply<OperationOf<M, R>>> {
  const text = await (await send(method, route, options)).text();
  return (text ? parse(text) : undefined) as Reply<OperationOf<M, R>>;
}

/** Reads server-sent events until the stream ends. `onBytes` hears of comments too, which show that the line is alive. */
export async function readEvents(
  response: Response,
  onEvent: (type: string, data: JsonObject) => void,
  onBytes?: () => void,
): Promise<void> {
  const parser = createParser({ onEvent: ({ event = "", data }) => onEvent(event, asObject(parse(data))) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    parser.feed(chunk.value);
    onBytes?.();
  }
}

/** The API's description of itself, from which some forms are drawn. */
export async function openApiDocument(): Promise<JsonObject> {
  const response = await fetch("./openapi.json");
  if (!response.ok) throw await refusal(response);
  return asObject(parse(await response.text()));
}
