import { expect, test } from "vitest";
import type { JsonObject } from "@/lib/json";
import { Story, type RunEvent } from "./story";

function numbered(...events: [type: string, path?: string, data?: JsonObject][]): RunEvent[] {
  return events.map(([type, path, data = {}], index) => ({
    type,
    path,
    data,
    seq: index + 1,
    timestamp: "",
    nodeId: path?.split("/").at(-1),
  }));
}

function tell(events: RunEvent[]): Story {
  const story = new Story();
  for (const event of events) story.add(event);
  return story;
}

const usage = { inputTokens: 3, outputTokens: 4 };
const retried = numbered(
  ["node.started", "writer", { attempt: 1 }],
  ["node.output.delta", "writer", { attempt: 1, delta: "half an " }],
  ["node.failed", "writer", { attempt: 1, willRetry: true, error: { message: "cut off" }, usage }],
  ["node.started", "writer", { attempt: 2 }],
  ["node.output.delta", "writer", { attempt: 2, delta: "whole " }],
  ["node.output.delta", "writer", { attempt: 2, delta: "answer" }],
  ["node.completed", "writer", { ports: [null], usage }],
  ["run.completed"],
);

test("an earlier attempt's text is dropped, and its tokens are counted", () => {
  const story = tell(retried);
  expect(story.steps).toMatchObject([
    { text: "whole answer", status: "completed", attempt: 2, setbacks: [{ message: "cut off" }] },
  ]);
  expect(story.usage).toMatchObject({ inputTokens: 6, outputTokens: 8 });
});

test("events that come twice after a reconnect change nothing", () => {
  for (let cut = 1; cut < retried.length; cut++)
    expect(tell([...retried.slice(0, cut), ...retried])).toEqual(tell(retried));
});

test("passes gather under their node, and a child's node of the same id stays apart", () => {
  const story = tell(
    numbered(
      ["node.completed", "again[0]/check", { ports: ["else"] }],
      ["node.completed", "again[1]/check", { ports: ["good"] }],
      ["node.completed", "child/check", { ports: ["odd"] }],
      ["node.started", "slow"],
      ["run.cancelled"],
    ),
  );
  expect(story.byNode.get("check")?.map((step) => step.path)).toEqual(["again[0]/check", "again[1]/check"]);
  expect(["else", "good", "odd"].map((sourcePort) => story.took({ source: "check", target: "x", sourcePort }))).toEqual(
    [true, true, false],
  );
  expect(story.byNode.get("slow")?.[0]?.status).toBe("cancelled");
});
