// Scripts, which run as jobs so that they can take long and be cancelled.

import { type Problem, Refusal, request, type Value } from "./client";

export interface Result {
  statement: string;
  line: number;
  columns: { name: string; type: string }[];
  rows: Value[][];
  is_truncated: boolean;
  elapsed_ms: number;
  warnings: string[];
  failure?: string;
}

export interface Job {
  id: string;
  state: "running" | "succeeded" | "failed" | "cancelled";
  elapsed_ms: number;
  progress: { rows_to_scan: number; rows_scanned: number; rows_written: number };
  finished_statements: number;
  results: Result[];
  error?: Problem;
}

interface Script {
  sql: string;
  session?: string;
  parameters?: (string | boolean | null)[];
}

const MAX_ROWS = 10_000;
const WAIT = "wait_ms=300";

/** Gives `watch` the job for as long as it runs, and returns it once it has ended. */
export async function runJob(script: Script, watch?: (job: Job) => void): Promise<Job> {
  let job = await request<Job>("POST", `jobs?${WAIT}`, { ...script, max_rows: MAX_ROWS });
  while (job.state === "running") {
    watch?.(job);
    job = await request<Job>("GET", `jobs/${job.id}?${WAIT}`);
  }
  return job;
}

export function cancelJob(job: Job): Promise<Job> {
  return request("DELETE", `jobs/${job.id}`);
}

export async function openSession(): Promise<string> {
  return (await request<{ id: string }>("POST", "sessions")).id;
}

export interface Called<Row> {
  rows: Row[];
  warnings: string[];
  failure?: string;
}

/** Calls a procedure. Its arguments are bound, and those that are empty left out. */
export async function call<Row>(
  procedure: string,
  values: Record<string, string | boolean>,
): Promise<Called<Row>> {
  const given = Object.entries(values).filter(([, value]) => value !== "");
  const sql = `CALL system.${procedure}(${given.map(([name]) => `\`${name}\` => ?`).join(", ")})`;
  const { results, error } = await runJob({ sql, parameters: given.map(([, value]) => value) });
  const result = results[0];
  if (!result)
    throw new Refusal({
      kind: "internal",
      message: "The call has no result.",
      ...error,
      place: undefined,
    });
  const record = (row: Value[]) =>
    Object.fromEntries(result.columns.map(({ name }, at) => [name, row[at]])) as Row;
  return { ...result, rows: result.rows.map(record) };
}
