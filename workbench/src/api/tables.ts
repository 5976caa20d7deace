// The routes about catalogs and tables, and the rows that they give.

import { request, type Value } from "./client";

export type Version = number | bigint;
export type Partition = Record<string, Value>;

export interface Detail {
  format: string;
  location: string;
  description: string | null;
  numFiles: number;
  sizeInBytes: number;
  lastModified: string | null;
  minReaderVersion: number;
  partitionColumns: string[];
  properties: Record<string, string>;
}

export interface Column {
  col_name: string;
  data_type: string;
  comment: string | null;
}

export interface Commit {
  version: Version;
  timestamp: string;
  operation: string | null;
}

export interface Debt {
  partition?: Partition;
  live_rows: number;
  dead_rows: number;
  delete_density: number;
  data_bytes: number;
}

export interface DataFile extends Debt {
  file_path: string;
  deletes: { kind: string; file_path: string | null }[];
}

export interface PartitionHealth extends Debt {
  data_files: number;
  small_files: number;
  deletion_vectors: number;
  position_delete_files: number;
  equality_delete_files: number;
  compaction_lag_seconds: number | null;
  recent_churn: number;
  estimates: string[];
}

async function rows<Row>(path: string): Promise<Row[]> {
  return (await request<{ rows: Row[] }>("GET", path)).rows;
}

export function tableRows<Row>(table: string, route: string): Promise<Row[]> {
  return rows(`tables/${encodeURIComponent(table)}${route}`);
}

export function quoted(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
}

/** A catalog, a namespace or a table. */
export interface Entry {
  kind: "catalog" | "namespace" | "table";
  label: string;
  /** In full, as SQL spells it. */
  name: string;
}

export async function catalogs(): Promise<Entry[]> {
  const all = await rows<{ catalog: string }>("catalogs");
  return all.map(({ catalog }) => ({ kind: "catalog", label: catalog, name: quoted(catalog) }));
}

export async function entriesOf(parent: Entry): Promise<Entry[]> {
  const within = `?within=${encodeURIComponent(parent.name)}`;
  const [namespaces, tables] = await Promise.all([
    rows<{ namespace: string }>(`namespaces${within}`),
    parent.kind === "catalog" ? [] : rows<{ tableName: string }>(`tables${within}`),
  ]);
  const entry = (kind: Entry["kind"], label: string) => ({
    kind,
    label,
    name: `${parent.name}.${quoted(label)}`,
  });
  return [
    ...namespaces.map(({ namespace }) =>
      entry("namespace", partsOf(namespace).at(-1) ?? namespace),
    ),
    ...tables.map(({ tableName }) => entry("table", tableName)),
  ];
}

/** Of a name as SQL spells it. */
export function partsOf(name: string): string[] {
  const parts = name.matchAll(/`((?:[^`]|``)*)`|[^.`]+/g);
  return Array.from(parts, ([plain, inner]) => inner?.replaceAll("``", "`") ?? plain);
}
