// A table of any rows, a page at a time.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count, percent } from "./format";

export interface GridColumn<Row> {
  title: string;
  /** Stands below the title. */
  note?: string;
  cell: (row: Row) => ComponentChildren;
  /** With it, the column is aligned to the right, and can be sorted. */
  number?: (row: Row) => number;
  class?: string;
}

const PAGE = 100;

export function numeric<Row>(
  title: string,
  number: (row: Row) => number | null,
  format: (number: number) => string = count,
): GridColumn<Row> {
  const cell = (row: Row) => {
    const value = number(row);
    return value === null ? "–" : format(value);
  };
  return { title, number: (row) => number(row) ?? -1, cell };
}

export function share<Row>(title: string, number: (row: Row) => number): GridColumn<Row> {
  const cell = (row: Row) => (
    <span class="share">
      <span class="bar">
        <span style={{ width: `${number(row) * 100}%`, minWidth: number(row) > 0 ? 2 : 0 }} />
      </span>
      {percent(number(row))}
    </span>
  );
  return { title, number, cell };
}

export function Grid<Row>({
  label,
  columns,
  rows,
}: {
  label: string;
  columns: GridColumn<Row>[];
  rows: Row[];
}) {
  const [wantedPage, setPage] = useState(0);
  const [order, setOrder] = useState<{ title: string; sign: number }>();
  const sorted = useMemo(() => {
    const by = columns.find((column) => column.title === order?.title)?.number;
    return by && order ? rows.toSorted((one, other) => order.sign * (by(one) - by(other))) : rows;
  }, [rows, columns, order]);
  const page = Math.min(wantedPage, Math.max(0, Math.ceil(rows.length / PAGE) - 1));
  const [first, end] = [page * PAGE, Math.min(rows.length, (page + 1) * PAGE)];
  const classOf = (column: GridColumn<Row>) => column.class ?? (column.number ? "number" : "");

  const heading = (column: GridColumn<Row>) => {
    const { title, note, number } = column;
    const sign = order?.title === title ? order.sign : 0;
    const sort = () => setOrder(sign > 0 ? undefined : { title, sign: sign ? 1 : -1 });
    return (
      <th
        scope="col"
        class={classOf(column)}
        aria-sort={sign ? (sign > 0 ? "ascending" : "descending") : undefined}
      >
        {number ? (
          <button type="button" onClick={sort}>
            {title}
          </button>
        ) : (
          title
        )}
        {note && <small>{note}</small>}
      </th>
    );
  };
  const line = (row: Row) => (
    <tr>
      {columns.map((column) => (
        <td class={classOf(column)}>{column.cell(row)}</td>
      ))}
    </tr>
  );
  return (
    <div class="grid">
      <div class="scroller">
        <table aria-label={label}>
          <thead>
            <tr>{columns.map(heading)}</tr>
          </thead>
          <tbody>{sorted.slice(first, end).map(line)}</tbody>
        </table>
      </div>
      {rows.length > PAGE && (
        <footer>
          {count(first + 1)}–{count(end)} of {count(rows.length)}
          <button type="button" disabled={page === 0} onClick={() => setPage(page - 1)}>
            Previous
          </button>
          <button type="button" disabled={end === rows.length} onClick={() => setPage(page + 1)}>
            Next
          </button>
        </footer>
      )}
    </div>
  );
}
