const SHORTEST_PIECE = 1000;
const FENCE = /^\s*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}|~{3,})(.*)$/;
/** After an empty line, a line that is not indented and is no list item owes nothing to what came before. */
const FRESH_START = /^(?![-*+]\s|\d+[.)]\s)\S/;

/**
 * Cuts Markdown where the pieces read the same apart as together, but for links and footnotes that are defined
 * elsewhere. As a text grows, only its last piece changes.
 */
export function piecesOf(text: string): string[] {
  const pieces: string[] = [];
  let [start, at, afterEmpty, fence] = [0, 0, false, ""];
  // The last line may be half written.
  for (const line of text.split("\n").slice(0, -1)) {
    if (!fence && afterEmpty && at - start >= SHORTEST_PIECE && FRESH_START.test(line)) {
      pieces.push(text.slice(start, at));
      start = at;
    }
    const [, marks = "", rest = ""] = FENCE.exec(line.trimEnd()) ?? [];
    if (!fence) fence = rest.includes("`") ? "" : marks;
    else if (marks.startsWith(fence) && !rest) fence = "";
    afterEmpty = !line.trim();
    at += line.length + 1;
  }
  return [...pieces, text.slice(start)];
}
