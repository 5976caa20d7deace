// Values as text.

import { stringify } from "lossless-json";
import type { Value } from "../api/client";
import type { Partition } from "../api/tables";

export function text(value: Value | undefined): string {
  if (value === null || value === undefined) return "";
  return typeof value === "object" ? (stringify(value) ?? "") : String(value);
}

export function count(number: number | null | undefined): string {
  return number?.toLocaleString("en") ?? "–";
}

export function counted(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function percent(share: number): string {
  return share > 0 && share < 0.001 ? "<0.1%" : `${Number((share * 100).toFixed(1))}%`;
}

export function bytes(size: number): string {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(millis: number): string {
  const units: [number, string][] = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ];
  const [size, unit] = units.find(([size]) => millis >= size) ?? [1, "ms"];
  return `${Number((millis / size).toPrecision(millis / size < 100 ? 2 : 3))} ${unit}`;
}

/** In the browser's time zone. */
export function time(iso: string | null): string {
  return iso ? new Date(iso).toLocaleString("sv") : "–";
}

export function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function partitionName(partition: Partition | undefined): string {
  const fields = Object.entries(partition ?? {});
  return (
    fields.map(([name, value]) => `${name}=${value === null ? "NULL" : text(value)}`).join(", ") ||
    "(whole table)"
  );
}

export function sentence(phrase: string): string {
  return phrase.charAt(0).toUpperCase() + phrase.slice(1);
}
