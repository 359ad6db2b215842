import { useMutation } from "@tanstack/react-query";
import { FileCheck, LoaderCircle, Upload } from "lucide-react";
import { api } from "@/api/client";
import { t } from "@/i18n";
import { bytes } from "@/lib/format";
import { asObject, asText, type Json } from "@/lib/json";
import { useLabel } from "@/ui/Field";
import { RemoveButton } from "./Rows";
import type { ControlProps } from "./scope";

export function FileInput({ value, onChange, required }: ControlProps) {
  const upload = useMutation({
    mutationFn: (file: File) => {
      const body = new FormData();
      body.set("file", file);
      return api("post", "/api/workflows/files", { body });
    },
    onSuccess: (artifact) => onChange(artifact as Json),
  });
  const name = asText(asObject(value).name);
  const Icon = upload.isPending ? LoaderCircle : name ? FileCheck : Upload;
  return (
    <div className="input file-input">
      <Icon className={upload.isPending ? "spin" : undefined} aria-hidden />
      <span className="grow ellipsis">
        {name ? `${name} · ${bytes(Number(asObject(value).size))}` : t("Choose a file, or drop one here")}
      </span>
      <input
        type="file"
        {...useLabel()}
        required={required && !name}
        ref={(input) => input?.setCustomValidity(upload.isPending ? t("Wait until the file has been uploaded.") : "")}
        onChange={({ target }) => {
          if (target.files?.[0]) upload.mutate(target.files[0]);
          target.value = "";
        }}
      />
      {name && <RemoveButton onClick={() => onChange(undefined)} />}
    </div>
  );
}
