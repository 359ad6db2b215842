/** The embedded Studio's talk with the page around it. */
import { create } from "zustand";
import { access, api } from "@/api/client";
import { queries } from "@/api/queries";
import { asObject, asText, type JsonObject } from "@/lib/json";
import { messageOf } from "@/ui/States";
import { usePreferences } from "./preferences";
import type { Me } from "./session";

const RENEW_EARLY_MS = 60_000;

export const useEmbedding = create<{ user?: Me; workflowId?: string; error?: string }>(() => ({}));

/** Known once the server has accepted a ticket for it. */
let hostOrigin: string | undefined;
let renewal: ReturnType<typeof setTimeout> | undefined;

export function tellHost(type: string, facts: JsonObject = {}): void {
  if (hostOrigin) parent.postMessage({ type: `deertrail:${type}`, ...facts }, hostOrigin);
}

async function onMessage({ source, origin, data }: MessageEvent): Promise<void> {
  const { type, ticket, language, theme } = asObject(data);
  if (source !== parent || type !== "deertrail:ticket" || (hostOrigin && origin !== hostOrigin)) return;
  try {
    // The origin is the browser's word, not the sender's, and the server holds it against the ticket's.
    const { accessToken, expiresAt, user, workflow } = await api("post", "/api/workflow-embed/tickets/exchange", {
      body: { ticket: asText(ticket), origin },
    });
    const before = useEmbedding.getState();
    if (before.user && before.user.id !== user.id) return location.reload();
    [access.token, hostOrigin] = [accessToken, origin];
    if (language === "en" || language === "zh-CN") usePreferences.setState({ language });
    if (theme === "light" || theme === "dark" || theme === "system") usePreferences.setState({ theme });
    useEmbedding.setState(
      { user: { admin: false, managesDataSources: false, ...user }, workflowId: workflow.id },
      true,
    );
    void queries.invalidateQueries();
    clearTimeout(renewal);
    renewal = setTimeout(
      () => tellHost("need-ticket"),
      Math.max(RENEW_EARLY_MS / 2, Date.parse(expiresAt) - Date.now() - RENEW_EARLY_MS),
    );
    tellHost("opened", { workflowId: workflow.id });
  } catch (error) {
    useEmbedding.setState({ error: messageOf(error) });
    parent.postMessage({ type: "deertrail:error", message: messageOf(error) }, origin);
  }
}

export function startEmbedding(): void {
  access.embedded = true;
  // The host's choices of language and theme are not the user's own.
  usePreferences.persist?.setOptions({
    storage: { getItem: () => null, setItem: () => undefined, removeItem: () => undefined },
  });
  access.onRefused = () => {
    if (useEmbedding.getState().error) return;
    clearTimeout(renewal);
    renewal = setTimeout(() => tellHost("need-ticket"), 1000);
  };
  addEventListener("message", (event) => void onMessage(event));
  // This says nothing but that the frame has loaded, so any parent may hear it.
  parent.postMessage({ type: "deertrail:need-ticket" }, "*");
}
