import type { FreeLayoutPluginContext } from "@flowgram.ai/free-layout-editor";
import { around, type Scene } from "@/graph/scene";
import type { Box } from "@/graph/types";

export const MIN_ZOOM = 0.08;
const MARGIN = 48;

/** Shows the whole graph, never larger than life. */
export function fit({ playground }: FreeLayoutPluginContext, scene: Scene): void {
  const { clientWidth, clientHeight } = playground.node;
  if (!scene.cards.size || !clientWidth) return;
  const box = around([...scene.cards.values()].map((card) => card.box));
  const fitting = Math.min((clientWidth - 2 * MARGIN) / box.width, (clientHeight - 3 * MARGIN) / box.height);
  const zoom = Math.max(MIN_ZOOM, Math.min(1, fitting));
  const scrollX = (box.x + box.width / 2) * zoom - clientWidth / 2;
  playground.config.updateConfig({ zoom, scrollX, scrollY: (box.y + box.height / 2) * zoom - clientHeight / 2 });
}

/** Pans as little as it takes to show a box. */
export function reveal({ playground }: FreeLayoutPluginContext, box: Box): void {
  const { zoom, scrollX, scrollY } = playground.config.config;
  const within = (scroll: number, start: number, length: number, room: number) =>
    start * zoom >= scroll && (start + length) * zoom <= scroll + room
      ? scroll
      : Math.min(start * zoom - MARGIN, Math.max(scroll, (start + length) * zoom + MARGIN - room));
  playground.config.updateConfig({
    scrollX: within(scrollX, box.x, box.width, playground.node.clientWidth),
    scrollY: within(scrollY, box.y, box.height, playground.node.clientHeight),
  });
}
