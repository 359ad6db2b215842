import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { expect, test } from "vitest";
import RenderedMarkdown from "@/ui/RenderedMarkdown";
import { piecesOf } from "./markdown";

const long = "word ".repeat(250);
const text = [
  `# Title\n\n${long}`,
  `1. ${long}\n\n2. second\n\n   still the second\n\n3. third`,
  `\`\`\`\`md\n${long}\n\n\`\`\`\n\n# not a heading\n\`\`\`\``,
  `- ~~~\n  ${long}\n  ~~~`,
  `\`\`\`inline\`\`\` ${long}`,
  "| a |\n|---|\n| 1 |\n",
].join("\n\n");
const html = (text: string) => renderToStaticMarkup(createElement(RenderedMarkdown, { text }));

test("pieces of Markdown look as the whole does", () => {
  expect(piecesOf(text)).toHaveLength(4);
  expect(piecesOf(text).map(html).join("\n")).toBe(html(text));
});

test("a growing text keeps the pieces that it has", () => {
  const whole = piecesOf(text);
  for (let length = 0; length < text.length; length++) {
    const finished = piecesOf(text.slice(0, length)).slice(0, -1);
    expect(finished).toEqual(whole.slice(0, finished.length));
  }
});
