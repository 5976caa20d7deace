// Requests to the server that this page came from.

import { isInteger, isSafeNumber, parse } from "lossless-json";

/** An integer that a number cannot hold, such as a snapshot id, is a bigint. */
export type Value = null | boolean | number | bigint | string | Value[] | { [key: string]: Value };

export interface Problem {
  kind: string;
  message: string;
  hint?: string;
  place?: { line: number; column: number; length: number };
}

export class Refusal extends Error {
  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

const TOKEN = "rowmark.token";
export const SIGNED_OUT = "rowmark:signed-out";

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

export function signOut(): void {
  sessionStorage.removeItem(TOKEN);
  dispatchEvent(new Event(SIGNED_OUT));
}

/** Takes the token out of the link that the server printed, and out of the browser's history. */
export function adoptTokenFromLink(): void {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (token) {
    setToken(token);
    history.replaceState(null, "", "#/sql");
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : { kind: "internal", message: String(error) };
}

export async function request<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` };
  const response = await fetch(`api/v1/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Refusal({
      kind: "unavailable",
      message: "The server does not answer.",
      hint: "Is `rowmark serve` still running?",
    });
  });
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  const content = isJson
    ? parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue })
    : null;
  if (response.ok) return content as T;
  if (response.status === 401) signOut();
  const refusal = (content as { error?: Problem } | null)?.error;
  throw new Refusal(
    refusal ?? {
      kind: "unavailable",
      message: `The server answered with status ${response.status}.`,
    },
  );
}

function parseNumber(text: string): number | bigint {
  return isInteger(text) && !isSafeNumber(text) ? BigInt(text) : Number(text);
}
