import { useEffect, useState } from "preact/hooks";
import { type Problem, problemOf } from "../api/client";

export interface Loading<T> {
  value?: T;
  problem?: Problem;
}

export const CHANGED = "rowmark:changed";

/** Makes all that is on the page load again. */
export function announceChange(): void {
  dispatchEvent(new Event(CHANGED));
}

export function useWindowEvent(name: string, listener: () => void): void {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name, listener]);
}

/** Loads again when `key` changes, and after a change; in that case the old value stays meanwhile. */
export function useLoad<T>(key: string, load: () => Promise<T>): Loading<T> {
  const [state, setState] = useState<Loading<T> & { key?: string }>({});
  const [changes, setChanges] = useState(0);
  useWindowEvent(CHANGED, () => setChanges((count) => count + 1));
  useEffect(() => {
    let isWanted = true;
    load().then(
      (value) => isWanted && setState({ key, value }),
      (error) => isWanted && setState({ key, problem: problemOf(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [key, changes]);
  return state.key === key ? state : {};
}

export interface Task<T> extends Loading<T> {
  isBusy: boolean;
  start: (work: () => Promise<T>) => void;
  reset: () => void;
}

/** What a button starts. It may change anything. */
export function useTask<T>(): Task<T> {
  const [state, setState] = useState<Loading<T> & { isBusy: boolean }>({ isBusy: false });
  const start = (work: () => Promise<T>) => {
    setState({ isBusy: true });
    work()
      .then(
        (value) => setState({ isBusy: false, value }),
        (error) => setState({ isBusy: false, problem: problemOf(error) }),
      )
      .finally(announceChange);
  };
  return { ...state, start, reset: () => setState({ isBusy: false }) };
}
