import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { access, api, ApiError } from "@/api/client";
import { queries } from "@/api/queries";
import type { User } from "@/api/types";
import { Await } from "@/ui/States";
import { usePreferences } from "./preferences";
import { MeContext } from "./session";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";
import { WorkflowRoutes } from "./WorkflowRoutes";

const SIGN_IN_LINK = "#/sign-in?";
let lastUserId: string | undefined;

/** Spends the one-time code in the address, if there is one, and takes it out of the browser's history. */
async function followLink(): Promise<unknown> {
  if (!location.hash.startsWith(SIGN_IN_LINK)) return undefined;
  const link = new URLSearchParams(location.hash.slice(SIGN_IN_LINK.length));
  location.replace(`#${link.get("next") ?? "/"}`);
  return api("post", "/api/auth/session", { body: { code: link.get("code") ?? "" } }).then(
    () => undefined,
    (error: unknown) => error,
  );
}

async function identify(): Promise<{ user?: User; linkError?: unknown }> {
  const linkError = await followLink();
  try {
    const user = await api("get", "/api/auth/me");
    // What is cached belongs to the user who was here before.
    if (lastUserId !== undefined && lastUserId !== user.id) location.reload();
    lastUserId = user.id;
    return { user };
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return { linkError };
    throw error;
  }
}

export function App() {
  const { language } = usePreferences();
  const session = useQuery({ queryKey: ["me"], queryFn: identify, refetchOnWindowFocus: false });
  const { refetch } = session;
  useEffect(() => {
    const onHash = () => location.hash.startsWith(SIGN_IN_LINK) && void refetch();
    access.onRefused = () => queries.getQueryData<{ user?: User }>(["me"])?.user && queries.setQueryData(["me"], {});
    addEventListener("hashchange", onHash);
    return () => removeEventListener("hashchange", onHash);
  }, [refetch]);
  return (
    <Await key={language} query={session}>
      {({ user, linkError }) =>
        user ? (
          <MeContext value={user}>
            <Router hook={useHashLocation}>
              <WorkflowRoutes otherwise={<Shell />} />
            </Router>
          </MeContext>
        ) : (
          <SignIn linkError={linkError} onSignedIn={refetch} />
        )
      }
    </Await>
  );
}
