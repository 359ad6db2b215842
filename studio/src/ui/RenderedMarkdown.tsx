import { ImageOff } from "lucide-react";
import ReactMarkdown, { type Components } from "react-markdown";
import cjkFriendly from "remark-cjk-friendly";
import gfm from "remark-gfm";

const PLUGINS = [gfm, cjkFriendly];

// Raw HTML comes out as text. An image is never fetched, since its address could carry data away.
const COMPONENTS: Components = {
  img: ({ alt, src }) => (
    <span className="badge" title={src}>
      <ImageOff aria-hidden /> {alt || src}
    </span>
  ),
  a: ({ href, children }) =>
    href && /^(https?:\/\/|mailto:)/i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
};

export default function RenderedMarkdown({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
      {text}
    </ReactMarkdown>
  );
}
