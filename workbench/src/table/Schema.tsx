import { type Column, type Detail, tableRows } from "../api/tables";
import { Grid, type GridColumn } from "../common/Grid";
import { useLoad } from "../common/hooks";
import { Loaded, Panel } from "../common/States";

const COLUMNS: GridColumn<Column>[] = [
  { title: "Name", cell: (it) => it.col_name, class: "value" },
  { title: "Type", cell: (it) => it.data_type, class: "value dim" },
  { title: "Comment", cell: (it) => it.comment, class: "wide" },
];

const PAIRS: GridColumn<[string, string]>[] = [
  { title: "Key", cell: ([key]) => key, class: "value" },
  { title: "Value", cell: ([, value]) => value, class: "value dim wide" },
];

export function Schema({ table, detail }: { table: string; detail: Detail }) {
  const columns = useLoad(table, () => tableRows<Column>(table, "/columns"));
  const definition = {
    location: detail.location,
    "partitioned by": detail.partitionColumns.join(", "),
    comment: detail.description ?? "",
  };
  const pairs = [
    ...Object.entries(definition).filter(([, value]) => value),
    ...Object.entries(detail.properties),
  ];
  return (
    <>
      <Panel title="Columns">
        <Loaded from={columns}>
          {(rows) => <Grid label="Columns" columns={COLUMNS} rows={rows} />}
        </Loaded>
      </Panel>
      <Panel title="Properties">
        <Grid label="Properties" columns={PAIRS} rows={pairs} />
      </Panel>
    </>
  );
}
