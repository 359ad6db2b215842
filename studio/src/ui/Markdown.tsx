import { lazy, memo, Suspense, useEffect, useRef, useState } from "react";
import { piecesOf } from "@/lib/markdown";

const Rendered = lazy(() => import("./RenderedMarkdown"));

const LONGEST_FORMATTED = 100_000;
/** A list may hold many texts, so longer ones are formatted only once they come into view. */
const LONGEST_FORMATTED_UNSEEN = 2000;

const Piece = memo(function Piece({ text, formatted }: { text: string; formatted: boolean }) {
  const plain = <p className="plain-text">{text}</p>;
  return formatted ? <Suspense fallback={plain}>{<Rendered text={text} />}</Suspense> : plain;
});

/**
 * Text from a model or a user. Until the parser has loaded, it is shown as it is. While it is `growing`, only its
 * end is parsed again.
 */
export const Markdown = memo(function Markdown({ text, growing }: { text: string; growing?: boolean }) {
  const box = useRef<HTMLDivElement>(null);
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((news) => news.some((each) => each.isIntersecting) && setSeen(true));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  const formatted = text.length <= (seen ? LONGEST_FORMATTED : LONGEST_FORMATTED_UNSEEN);
  return (
    <div ref={box} className="markdown">
      {(growing ? piecesOf(text) : [text]).map((piece, index) => (
        <Piece key={index} text={piece} formatted={formatted} />
      ))}
    </div>
  );
});
