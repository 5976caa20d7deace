import { stringify } from "lossless-json";

export interface Compared<Row> {
  row: Row;
  before?: Row;
  change?: "added" | "removed" | "changed";
}

/** The rows that differ, or all of `rows` if there is nothing to compare them with. */
export function compare<Row>(
  rows: Row[],
  earlier: Row[] | undefined,
  key: (row: Row) => string | null,
): Compared<Row>[] {
  if (!earlier) return rows.map((row) => ({ row }));
  const left = new Map<string | null, Row[]>();
  for (const row of earlier) left.set(key(row), [...(left.get(key(row)) ?? []), row]);
  const changes = rows.flatMap((row): Compared<Row>[] => {
    const before = left.get(key(row))?.shift();
    if (!before) return [{ row, change: "added" }];
    return stringify(before) === stringify(row) ? [] : [{ row, before, change: "changed" }];
  });
  return [
    ...changes,
    ...[...left.values()].flat().map((row): Compared<Row> => ({ row, change: "removed" })),
  ];
}
