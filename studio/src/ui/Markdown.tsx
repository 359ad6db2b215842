import { lazy, memo, Suspense } from "react";

const Rendered = lazy(() => import("./RenderedMarkdown"));

/** Text from a model or a user. Until the parser has loaded, it is shown as it is. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = <p className="plain-text">{text}</p>;
  return (
    <div className="markdown">
      {text.length > 100_000 ? plain : <Suspense fallback={plain}>{<Rendered text={text} />}</Suspense>}
    </div>
  );
});
