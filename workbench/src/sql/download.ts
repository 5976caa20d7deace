// A result as a file.

import { stringify } from "lossless-json";
import type { Value } from "../api/client";
import type { Result } from "../api/jobs";
import { text } from "../common/format";

export function isNumeric(type: string): boolean {
  return /^(tinyint|smallint|int|bigint|float|double|decimal)\b/.test(type);
}

export function downloadCsv({ columns, rows }: Result): void {
  const header = columns.map(({ name }) => field(name, false));
  const lines = rows.map((row) =>
    columns.map(({ type }, at) => field(row[at] ?? null, isNumeric(type))),
  );
  // Without the byte-order mark, Excel takes it for another encoding.
  save("result.csv", `\ufeff${[header, ...lines].map((line) => `${line.join(",")}\r\n`).join("")}`);
}

export function downloadJson({ columns, rows }: Result): void {
  const records = rows.map((row) =>
    Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])),
  );
  save("result.json", stringify(records, null, 2) ?? "");
}

/** An apostrophe keeps a spreadsheet from taking a text for a formula. */
function field(value: Value, isNumber: boolean): string {
  if (value === null || isNumber) return text(value);
  const guarded = text(value).replace(/^(?=[\t\r]|\s*[=+\-@])/, "'");
  return /^$|[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function save(name: string, content: string): void {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
