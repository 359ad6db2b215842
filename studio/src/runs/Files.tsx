import { useQuery } from "@tanstack/react-query";
import { Download, FileText } from "lucide-react";
import { useState } from "react";
import { api, send } from "@/api/client";
import type { Artifact } from "@/api/types";
import { t } from "@/i18n";
import { saveFile } from "@/lib/download";
import { bytes } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { DataView } from "@/ui/DataView";
import { Dialog } from "@/ui/Dialog";
import { Markdown } from "@/ui/Markdown";
import { Await, Empty } from "@/ui/States";
import { toastError } from "@/ui/toast";

interface Props {
  runId: string;
  file: Artifact;
}

const LARGEST_PREVIEW = 20e6;
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const READ_BY_SERVER = /pdf|officedocument|excel|csv/;

const fetchFile = async ({ runId, file }: Props) =>
  (await send("get", "/api/workflows/runs/{}/artifacts/{}", { ids: [runId, file.artifactId] })).blob();
const download = (props: Props) => fetchFile(props).then((content) => saveFile(props.file.name, content), toastError);

function showPicture(image: HTMLImageElement | null, content: Blob) {
  const url = URL.createObjectURL(content);
  image?.setAttribute("src", url);
  return () => URL.revokeObjectURL(url);
}

/** Nothing in a file is ever run or fetched: a page is shown as its source, and a document as its text. */
async function preview(props: Props) {
  const { mimeType, size, name, artifactId } = props.file;
  if (size <= LARGEST_PREVIEW && READ_BY_SERVER.test(mimeType)) {
    const { text, rows } = await api("get", "/api/workflows/runs/{}/artifacts/{}/preview", {
      ids: [props.runId, artifactId],
    });
    return rows ? <DataView title={t("First rows")} value={rows} /> : <Markdown text={text} />;
  }
  if (size > LARGEST_PREVIEW || !(PICTURE.test(mimeType) || /^text\/|json|xml/.test(mimeType)))
    return <Empty icon={FileText} title={t("No preview for this file")} text={t("Download it to open it.")} />;
  const content = await fetchFile(props);
  if (PICTURE.test(mimeType)) return <img alt={name} ref={(image) => showPicture(image, content)} />;
  const text = await content.slice(0, 300_000).text();
  return mimeType.startsWith("text/markdown") ? <Markdown text={text} /> : <pre>{text}</pre>;
}

function Preview({ onClose, ...props }: Props & { onClose: () => void }) {
  const query = useQuery({
    queryKey: ["preview", props.file.artifactId],
    queryFn: () => preview(props),
    gcTime: 0,
    staleTime: Infinity,
  });
  return (
    <Dialog
      size="wide"
      title={props.file.name}
      description={t("A preview of the contents. Download the file for all of it, with its layout.")}
      onClose={onClose}
    >
      <div className="dialog-body preview" tabIndex={0}>
        <Await query={query}>{(content) => content}</Await>
      </div>
      <footer>
        <Button kind="primary" icon={Download} onClick={() => download(props)}>
          {t("Download")}
        </Button>
      </footer>
    </Dialog>
  );
}

export function Files({ runId, files }: { runId: string; files: Artifact[] }) {
  const [open, setOpen] = useState<Artifact>();
  return (
    <div className="stack tight">
      {files.map((file) => (
        <div key={file.artifactId} className="file">
          <button
            type="button"
            className="row grow"
            aria-label={t("Preview %{name}", { name: file.name })}
            onClick={() => setOpen(file)}
          >
            <span className="node-icon" data-hue="teal">
              <FileText aria-hidden />
            </span>
            <span className="grow ellipsis">{file.name}</span>
            <span className="faint fine">{bytes(file.size)}</span>
          </button>
          <IconButton
            icon={Download}
            label={t("Download %{name}", { name: file.name })}
            onClick={() => download({ runId, file })}
          />
        </div>
      ))}
      {open && <Preview runId={runId} file={open} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
