// The tree of catalogs, namespaces and tables. A level loads when it is opened.

import { useState } from "preact/hooks";
import { catalogs, type Entry, entriesOf } from "../api/tables";
import { announceChange, useLoad } from "../common/hooks";
import { Icon } from "../common/Icon";
import { link } from "../common/route";
import { Loaded } from "../common/States";

interface View {
  current?: string;
  filter: string;
}

/** A level with no more entries than this starts with all of them open. */
const FEW = 8;

export function Catalogs({ current }: { current?: string }) {
  const [filter, setFilter] = useState("");
  return (
    <nav class="catalogs" aria-label="Catalogs">
      <header>
        <h2>Catalogs</h2>
        <button
          type="button"
          class="quiet"
          onClick={announceChange}
          title="Refresh"
          aria-label="Refresh"
        >
          <Icon name="refresh" />
        </button>
      </header>
      <input
        type="search"
        placeholder="Filter tables"
        aria-label="Filter tables"
        onInput={(event) => setFilter(event.currentTarget.value.toLowerCase())}
      />
      <Level view={{ current, filter }} />
    </nav>
  );
}

function Level({ parent, view }: { parent?: Entry; view: View }) {
  const entries = useLoad(parent?.name ?? "", () => (parent ? entriesOf(parent) : catalogs()));
  const isShown = (entry: Entry) =>
    entry.kind !== "table" || entry.label.toLowerCase().includes(view.filter);
  return (
    <Loaded from={entries}>
      {(all) => (
        <ul>
          {all.filter(isShown).map((entry) => (
            <li key={`${entry.kind} ${entry.name}`}>
              {entry.kind === "table" ? (
                <Table entry={entry} view={view} />
              ) : (
                <Folder entry={entry} view={view} startsOpen={all.length <= FEW} />
              )}
            </li>
          ))}
          {!all.some(isShown) && <li class="none">{all.length ? "No match" : "No tables"}</li>}
        </ul>
      )}
    </Loaded>
  );
}

function Folder({ entry, view, startsOpen }: { entry: Entry; view: View; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen || !!view.current?.startsWith(`${entry.name}.`));
  return (
    <>
      <button type="button" class="entry" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name="chevron" />
        <Icon name={entry.kind} />
        <span>{entry.label}</span>
      </button>
      {isOpen && <Level parent={entry} view={view} />}
    </>
  );
}

function Table({ entry, view }: { entry: Entry; view: View }) {
  return (
    <a
      class="entry leaf"
      href={link("table", entry.name)}
      title={entry.name}
      aria-current={entry.name === view.current ? "page" : undefined}
    >
      <Icon name="table" />
      <span>{entry.label}</span>
    </a>
  );
}
