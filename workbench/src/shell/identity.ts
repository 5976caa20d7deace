import { createContext } from "preact";
import { useContext } from "preact/hooks";

const ROLES = ["read", "write", "admin"] as const;
type Role = (typeof ROLES)[number];

export interface Identity {
  name: string;
  role: Role;
}

export const IdentityContext = createContext<Identity | undefined>(undefined);

/** The properties of a button that needs a role. */
export function useGuard(role: Role, isBusy: boolean): { disabled: boolean; title?: string } {
  const isAllowed =
    ROLES.indexOf(useContext(IdentityContext)?.role ?? "read") >= ROLES.indexOf(role);
  return isAllowed
    ? { disabled: isBusy }
    : { disabled: true, title: `This needs the role ${role}` };
}
