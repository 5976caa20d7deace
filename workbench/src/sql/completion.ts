// Completing the names of namespaces, tables, columns and procedures.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { request } from "../api/client";
import { type Column, catalogs, entriesOf, quoted, tableRows } from "../api/tables";
import { CHANGED } from "../common/hooks";

const PROCEDURES = `apply audit checkpoint create_changelog_view dedupe diff erase erasures expire_snapshots health maintain
  register_table remove_orphan_files rewrite_data_files rewrite_equality_delete_files rewrite_manifests
  rewrite_position_delete_files rollback_to_snapshot verify`;
const METADATA_TABLES =
  "audit data_files delete_files file_health files health history partitions snapshots";
const NAME = String.raw`(?:\w+|\x60[^\x60]*\x60)`;
const TABLES = new RegExp(
  String.raw`\b(?:from|join|into|update|using|table|optimize)\s+(${NAME}(?:\.${NAME})*)`,
  "gi",
);
const QUALIFIED = new RegExp(String.raw`(?:${NAME}\.)*\w*`);
const KEPT_MS = 10_000;

const cache = new Map<string, Promise<Completion[]>>();
addEventListener(CHANGED, () => cache.clear());

export async function completeNames(context: CompletionContext): Promise<CompletionResult | null> {
  const typed = context.matchBefore(QUALIFIED)?.text ?? "";
  if (!typed && !context.explicit) return null;
  const dot = typed.lastIndexOf(".");
  const qualifier = typed.slice(0, Math.max(dot, 0));
  const tables = new Set(
    Array.from(context.state.doc.toString().matchAll(TABLES), (match) => match[1] ?? ""),
  );
  tables.delete(typed);

  const columns = async () => (await Promise.all([...tables].slice(-20).map(columnsOf))).flat();
  let options =
    qualifier.toLowerCase() === "system" ? words(PROCEDURES, "function") : await within(qualifier);
  if (qualifier && !options.length && (await columnsOf(qualifier)).length)
    options = words(METADATA_TABLES, "class");
  // What is left as a qualifier is an alias.
  if (!qualifier || !options.length) options = [...options, ...(await columns())];
  return { from: context.pos - (typed.length - dot - 1), options, validFor: /^\w*$/ };
}

function words(list: string, type: string): Completion[] {
  return list.split(/\s+/).map((label) => ({ label, type }));
}

function remembered(key: string, load: () => Promise<Completion[]>): Promise<Completion[]> {
  const known = cache.get(key);
  if (known) return known;
  const options = load().catch(() => []);
  cache.set(key, options);
  setTimeout(() => cache.delete(key), KEPT_MS);
  return options;
}

function columnsOf(table: string): Promise<Completion[]> {
  return remembered(`columns ${table}`, async () => {
    const columns = await tableRows<Column>(table, "/columns");
    return columns.map((it) => ({
      label: it.col_name,
      apply: quoted(it.col_name),
      detail: it.data_type,
      type: "property",
      boost: 2,
    }));
  });
}

function within(name: string): Promise<Completion[]> {
  return remembered(`within ${name}`, async () => {
    const entries = name
      ? await entriesOf({ kind: "namespace", label: name, name })
      : await atTheTop();
    const type = (kind: string) => (kind === "table" ? "class" : "namespace");
    return entries.map(({ kind, label }) => ({
      label,
      apply: quoted(label),
      detail: kind,
      type: type(kind),
      boost: 1,
    }));
  });
}

async function atTheTop(): Promise<{ kind: string; label: string }[]> {
  const [all, namespaces, tables] = await Promise.all([
    catalogs(),
    request<{ rows: { namespace: string }[] }>("GET", "namespaces"),
    request<{ rows: { tableName: string }[] }>("GET", "tables"),
  ]);
  return [
    ...all,
    ...namespaces.rows.map((row) => ({ kind: "namespace", label: row.namespace })),
    ...tables.rows.map((row) => ({ kind: "table", label: row.tableName })),
  ];
}
