// The data and delete files of one snapshot, or how those of two differ.

import { useState } from "preact/hooks";
import { type Commit, type DataFile, tableRows } from "../api/tables";
import { bytes, count, fileName, partitionName, time } from "../common/format";
import { Grid, type GridColumn, numeric, share } from "../common/Grid";
import { useLoad } from "../common/hooks";
import { Badge, Empty, Loaded, Panel } from "../common/States";
import { type Compared, compare } from "./compare";

interface DeleteFile {
  content: number;
  file_path: string | null;
  file_format: string;
  record_count: number;
  file_size_in_bytes: number;
}

const TONES = { added: "good", removed: "bad", changed: "warn" } as const;
const SHOWN_DELETES = 3;

const CHANGE: GridColumn<Compared<unknown>> = {
  title: "Change",
  cell: ({ change }) => change && <Badge tone={TONES[change]}>{change}</Badge>,
};

const PARTITION: GridColumn<Compared<DataFile>> = {
  title: "Partition",
  cell: ({ row }) => partitionName(row.partition),
  class: "value",
};

const DATA: GridColumn<Compared<DataFile>>[] = [
  numeric("Rows", ({ row }) => row.live_rows + row.dead_rows),
  {
    title: "Dead",
    number: ({ row }) => row.dead_rows,
    cell: ({ row, before }) =>
      before && before.dead_rows !== row.dead_rows
        ? `${count(before.dead_rows)} → ${count(row.dead_rows)}`
        : count(row.dead_rows),
  },
  share("Dead fraction", ({ row }) => row.delete_density),
  numeric("Size", ({ row }) => row.data_bytes, bytes),
  { title: "Deletes", cell: ({ row }) => <Deletes file={row} />, class: "wide" },
];

const DELETES: GridColumn<Compared<DeleteFile>>[] = [
  { title: "File", cell: ({ row }) => <Path path={row.file_path} />, class: "value" },
  {
    title: "Kind",
    cell: ({ row }) => (
      <Badge>
        {row.content === 2 ? "equality" : row.file_format === "PARQUET" ? "position" : "vector"}
      </Badge>
    ),
    class: "wide",
  },
  numeric("Entries", ({ row }) => row.record_count),
  numeric("Size", ({ row }) => row.file_size_in_bytes, bytes),
];

export function Files({ table }: { table: string }) {
  const commits = useLoad(table, () => tableRows<Commit>(table, "/history")).value ?? [];
  const [version, setVersion] = useState("");
  const [other, setOther] = useState("");
  const load = async <Row,>(route: string, key: (row: Row) => string | null) => {
    const at = (version: string) =>
      tableRows<Row>(table, version ? `${route}?version=${version}` : route);
    const [rows, before] = await Promise.all([at(version), other ? at(other) : undefined]);
    return compare(rows, before, key);
  };
  const data = useLoad(`${version} ${other}`, () => load<DataFile>("/files", (it) => it.file_path));
  const deletes = useLoad(`${version} ${other}`, () =>
    load<DeleteFile>("/delete-files", (it) => `${it.file_path} ${it.record_count}`),
  );

  const choice = (label: string, none: string, value: string, set: (version: string) => void) => (
    <label>
      {label}
      <select value={value} onChange={(event) => set(event.currentTarget.value)}>
        <option value="">{none}</option>
        {commits.map((it) => (
          <option
            key={it.timestamp}
            value={String(it.version)}
          >{`${time(it.timestamp)} · ${it.operation ?? "unknown"} · ${it.version}`}</option>
        ))}
      </select>
    </label>
  );
  const change = other ? [CHANGE] : [];
  const title = (noun: string, rows?: unknown[]) =>
    rows ? `${noun} (${count(rows.length)}${other ? " differ" : ""})` : noun;
  const dataColumns = (rows: Compared<DataFile>[]): GridColumn<Compared<DataFile>>[] => [
    ...change,
    { title: "File", cell: ({ row }) => <Path path={row.file_path} />, class: "value" },
    ...(rows.some(({ row }) => row.partition) ? [PARTITION] : []),
    ...DATA,
  ];
  return (
    <>
      <div class="toolbar filters">
        {choice("Snapshot", "Current", version, setVersion)}
        {choice("Compare with", "Nothing", other, setOther)}
      </div>
      <Panel title={title("Data files", data.value)}>
        <Loaded from={data}>
          {(rows) =>
            rows.length ? (
              <Grid label="Data files" columns={dataColumns(rows)} rows={rows} />
            ) : (
              <Empty title={other ? "No difference" : "No data files"} />
            )
          }
        </Loaded>
      </Panel>
      <Panel title={title("Delete files", deletes.value)}>
        <Loaded from={deletes}>
          {(rows) =>
            rows.length ? (
              <Grid label="Delete files" columns={[...change, ...DELETES]} rows={rows} />
            ) : (
              <Empty title={other ? "No difference" : "No delete files"} />
            )
          }
        </Loaded>
      </Panel>
    </>
  );
}

/** Its start tells it from others, and its end what it is. */
function Path({ path }: { path: string | null }) {
  if (path === null) return <span>in the log</span>;
  const name = fileName(path);
  return (
    <span title={path}>{name.length > 32 ? `${name.slice(0, 13)}…${name.slice(-15)}` : name}</span>
  );
}

function Deletes({ file }: { file: DataFile }) {
  const more = file.deletes.length - SHOWN_DELETES;
  return (
    <ul class="deletes">
      {file.deletes.slice(0, SHOWN_DELETES).map(({ kind, file_path }) => (
        <li key={file_path}>
          <Badge>{kind}</Badge>{" "}
          <code>
            <Path path={file_path} />
          </code>
        </li>
      ))}
      {more > 0 && <li>and {count(more)} more</li>}
    </ul>
  );
}
