import { useMutation } from "@tanstack/react-query";
import { Languages } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { t } from "@/i18n";
import { useTitle } from "@/lib/hooks";
import { Button, IconButton } from "@/ui/Button";
import { Field } from "@/ui/Field";
import { TextInput } from "@/ui/inputs";
import { Menu } from "@/ui/Menu";
import { ErrorNote } from "@/ui/States";
import { preferenceItems } from "./preferenceItems";
import { Brand } from "./Shell";

export function SignIn({ linkError, onSignedIn }: { linkError?: unknown; onSignedIn: () => unknown }) {
  useTitle(t("Sign in"));
  const [token, setToken] = useState("");
  const signIn = useMutation({
    mutationFn: () => api("post", "/api/auth/session", { body: { token: token.trim() } }),
    onSuccess: onSignedIn,
    meta: { showsErrors: true },
  });
  return (
    <main className="gate">
      <form
        className="sheet stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate();
        }}
      >
        <Brand />
        <h1>{t("Sign in")}</h1>
        <ErrorNote error={signIn.isIdle ? linkError : signIn.error} />
        <Field
          label={t("API token")}
          help={t(
            "Ask an admin for a token or a sign-in link, or make a token on the server with `deertrail user add NAME`.",
          )}
        >
          <TextInput
            type="password"
            autoComplete="current-password"
            required
            autoFocus
            value={token}
            onChange={setToken}
          />
        </Field>
        <Button type="submit" kind="primary" busy={signIn.isPending}>
          {t("Sign in")}
        </Button>
      </form>
      <Menu
        items={preferenceItems()}
        trigger={<IconButton className="corner" icon={Languages} label={t("Language and appearance")} />}
      />
    </main>
  );
}
