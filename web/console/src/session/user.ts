import { createContext, use } from "react";

export const UserContext = createContext("");

/** The role that is signed in. */
export function useUser(): string {
  return use(UserContext);
}
