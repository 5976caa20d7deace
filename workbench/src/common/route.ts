// The part of the address after `#`.

import { useState } from "preact/hooks";
import { useWindowEvent } from "./hooks";

export function link(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useWindowEvent("hashchange", () => setHash(location.hash));
  try {
    return hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}
