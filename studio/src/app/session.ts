import { createContext, useContext } from "react";
import { api } from "@/api/client";
import type { User } from "@/api/types";
import { toastError } from "@/ui/toast";

export type Me = Pick<User, "id" | "admin" | "managesDataSources">;

export const MeContext = createContext<Me>({ id: "", admin: false, managesDataSources: false });
export const useMe = (): Me => useContext(MeContext);

/** Loading the page again leaves nothing of this user in memory. */
export const signOut = (): Promise<void> =>
  api("delete", "/api/auth/session").then(() => location.reload(), toastError);
