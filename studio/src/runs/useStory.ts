import { useEffect, useState } from "react";
import { api, ApiError, isPassing, readEvents, send } from "@/api/client";
import { loadAll } from "@/api/queries";
import { asObject } from "@/lib/json";
import { Story, type RunEvent } from "./story";

const PAINT_EVERY_MS = 60;
/** The server sends a comment every 15 s, so a line that is silent for this long is dead. */
const SILENCE_MS = 40_000;
const LONGEST_PAUSE_MS = 8000;

export interface Following {
  story: Story;
  /** Changes whenever the story does. */
  seq: number;
  reconnecting?: boolean;
  error?: unknown;
}

async function sketch(runId: string, story: Story): Promise<void> {
  const records = await loadAll((query) => api("get", "/api/workflows/runs/{}/nodes", { ids: [runId], query }));
  story.sketch(
    records.map(({ error, usage, startedAt, finishedAt, ...record }) => ({
      ...record,
      data: asObject({ error, usage, durationMs: Date.parse(finishedAt ?? startedAt) - Date.parse(startedAt) }),
    })),
  );
}

/** Reads a run's events from the first, then live, and takes the stream up again wherever it breaks. */
async function follow(
  runId: string,
  story: Story,
  signal: AbortSignal,
  report: (state: Partial<Following>) => void,
): Promise<void> {
  for (let pause = 250; !signal.aborted; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    const silent = new AbortController();
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silent.abort(), SILENCE_MS);
    };
    try {
      heard();
      const request = {
        ids: [runId],
        query: { after_seq: story.seq },
        signal: AbortSignal.any([signal, silent.signal]),
      };
      const response = await send("get", "/api/workflows/runs/{}/stream", request);
      report({ reconnecting: false });
      await readEvents(
        response,
        (_type, event) => story.add(event as unknown as RunEvent),
        () => {
          heard();
          pause = 125;
          report({});
        },
      );
      if (story.ended || response.status === 204) return;
    } catch (error) {
      if (error instanceof ApiError && error.code === "WORKFLOW_EVENTS_EXPIRED")
        return sketch(runId, story).then(
          () => report({}),
          (error: unknown) => report({ error }),
        );
      if (!isPassing(error)) return report({ error, reconnecting: false });
    } finally {
      clearTimeout(watchdog);
    }
    report({ reconnecting: true });
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

export function useStory(runId: string): Following {
  const [state, setState] = useState<Following>(() => ({ story: new Story(), seq: 0 }));
  const { story } = state;
  useEffect(() => {
    const stop = new AbortController();
    let news: Partial<Following> | undefined;
    const paint = () => {
      const latest = { ...news, seq: story.seq };
      news = undefined;
      setState((old) => ({ ...old, ...latest }));
    };
    void follow(runId, story, stop.signal, (change) => {
      if (!news) setTimeout(paint, PAINT_EVERY_MS);
      news = { ...news, ...change };
    });
    return () => stop.abort();
  }, [runId, story]);
  return state;
}
