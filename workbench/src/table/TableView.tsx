import { type Detail, partsOf, tableRows } from "../api/tables";
import { bytes, counted, sentence, time } from "../common/format";
import { useLoad } from "../common/hooks";
import { Icon } from "../common/Icon";
import { link } from "../common/route";
import { Badge, Loaded } from "../common/States";
import { Erasures } from "../erasure/Erasures";
import { Health } from "../health/Health";
import { offer } from "../sql/SqlView";
import { Commits } from "./Commits";
import { Files } from "./Files";
import { Partitions } from "./Partitions";
import { Schema } from "./Schema";

const TABS = ["schema", "history", "inspection", "health", "erasures"];
const INSPECTIONS = ["files", "partitions"];

export function TableView({ table, tabs }: { table: string; tabs: string[] }) {
  const detail = useLoad(table, async () => (await tableRows<Detail>(table, ""))[0]);
  const tab = TABS.find((it) => it === tabs[0]) ?? "schema";
  const inspection = INSPECTIONS.find((it) => it === tabs[1]) ?? "files";
  const parts = partsOf(table);
  const facts = detail.value;
  return (
    <div class="table-view">
      <header>
        <p class="path">{parts.slice(0, -1).join(" / ")}</p>
        <div class="toolbar">
          <h1>{parts.at(-1)}</h1>
          {facts && (
            <Badge>
              {facts.format === "iceberg"
                ? `Iceberg v${facts.minReaderVersion}`
                : sentence(facts.format)}
            </Badge>
          )}
          <span class="grow">
            {facts &&
              `${counted(facts.numFiles, "file")} · ${bytes(facts.sizeInBytes)} · changed ${time(facts.lastModified)}`}
          </span>
          <button type="button" onClick={() => offer(`SELECT * FROM ${table} LIMIT 100`)}>
            <Icon name="play" />
            Query
          </button>
        </div>
        <Links
          class="tabs"
          label="Views of the table"
          names={TABS}
          current={tab}
          path={["table", table]}
        />
      </header>
      <div class="page">
        <Loaded from={detail}>
          {(facts) => (
            <>
              {tab === "schema" && facts && <Schema table={table} detail={facts} />}
              {tab === "history" && <Commits table={table} />}
              {tab === "inspection" && (
                <Links
                  class="segments"
                  label="Inspection"
                  names={INSPECTIONS}
                  current={inspection}
                  path={["table", table, tab]}
                />
              )}
              {tab === "inspection" &&
                (inspection === "files" ? <Files table={table} /> : <Partitions table={table} />)}
              {tab === "health" && <Health table={table} />}
              {tab === "erasures" && <Erasures table={table} />}
            </>
          )}
        </Loaded>
      </div>
    </div>
  );
}

function Links(props: {
  class: string;
  label: string;
  names: string[];
  current: string;
  path: string[];
}) {
  return (
    <nav class={props.class} aria-label={props.label}>
      {props.names.map((name) => (
        <a
          key={name}
          href={link(...props.path, name)}
          aria-current={name === props.current ? "page" : undefined}
        >
          {sentence(name)}
        </a>
      ))}
    </nav>
  );
}
