import type { EditorView } from "codemirror";
import { useEffect, useRef, useState } from "preact/hooks";
import { problemOf } from "../api/client";
import { cancelJob, type Job, openSession, runJob } from "../api/jobs";
import { count, duration } from "../common/format";
import { announceChange } from "../common/hooks";
import { Icon } from "../common/Icon";
import { link } from "../common/route";
import { Busy, Empty } from "../common/States";
import { Editor } from "./Editor";
import { History, remember } from "./History";
import { type Ended, Results } from "./Results";

const OFFERED = "rowmark:sql";
const SHORTCUT = /Mac/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl Enter";

/** Goes to the editor, with `sql` added and selected. */
export function offer(sql: string): void {
  location.hash = link("sql");
  dispatchEvent(new CustomEvent(OFFERED, { detail: sql }));
}

export function SqlView({ isHidden }: { isHidden: boolean }) {
  const view = useRef<EditorView>(null);
  const session = useRef<string>(undefined);
  const [running, setRunning] = useState<{ job?: Job }>();
  // `start` is where the script began in the editor.
  const [last, setLast] = useState<{ ended: Ended; start: number; number: number }>();
  const [showsHistory, showHistory] = useState(false);

  useEffect(() => {
    const listener = (event: Event) => append(view.current, (event as CustomEvent<string>).detail);
    addEventListener(OFFERED, listener);
    return () => removeEventListener(OFFERED, listener);
  }, []);

  const run = async () => {
    const state = view.current?.state;
    if (!state || running) return;
    const { from, to } = state.selection.main.empty
      ? { from: 0, to: state.doc.length }
      : state.selection.main;
    const sql = state.sliceDoc(from, to);
    if (!sql.trim()) return;
    setRunning({});
    let ended: Ended;
    try {
      remember(sql);
      session.current ??= await openSession();
      ended = await runJob({ sql, session: session.current }, (job) => setRunning({ job }));
    } catch (error) {
      ended = { results: [], error: problemOf(error) };
      // A new session lacks the old one's namespace, so the script is not run again unasked.
      if (ended.error?.kind === "not_found") {
        session.current = undefined;
        ended.error.hint =
          "Run again for a new one. It has none of the old one's settings and views.";
      }
    }
    setRunning(undefined);
    setLast({ ended, start: from, number: (last?.number ?? 0) + 1 });
    announceChange();
  };

  const showError = () => {
    const [editor, place] = [view.current, last?.ended.error?.place];
    if (!editor || !place || !last) return;
    const lines = editor.state.sliceDoc(last.start).split("\n");
    const before = [
      ...lines.slice(0, place.line - 1),
      [...(lines[place.line - 1] ?? "")].slice(0, place.column - 1).join(""),
    ];
    const within = (offset: number) =>
      Math.min(editor.state.doc.length, last.start + before.join("\n").length + offset);
    editor.dispatch({
      selection: { anchor: within(0), head: within(place.length) },
      scrollIntoView: true,
    });
    editor.focus();
  };

  const job = running?.job;
  return (
    <div class="sql" hidden={isHidden}>
      <header class="toolbar">
        <button
          type="button"
          class="primary"
          disabled={!!running}
          onClick={run}
          title="Runs the selection, or else the whole script"
        >
          <Icon name="play" />
          Run
          <kbd>{SHORTCUT}</kbd>
        </button>
        {job && (
          <button type="button" onClick={() => cancelJob(job).catch(() => undefined)}>
            <Icon name="stop" />
            Cancel
          </button>
        )}
        <span class="grow" />
        <button
          type="button"
          aria-pressed={showsHistory}
          onClick={() => showHistory(!showsHistory)}
        >
          <Icon name="clock" />
          History
        </button>
      </header>
      <div class="script">
        <Editor view={view} onRun={run} />
        {showsHistory && <History onPick={(sql) => append(view.current, sql)} />}
      </div>
      {running && <Busy>{job ? progress(job) : "Running"}</Busy>}
      {!running && last && <Results key={last.number} ended={last.ended} onShowError={showError} />}
      {!running && !last && (
        <Empty title="Results appear here">
          Each statement of a script gets its own. Select a part to run only that.
        </Empty>
      )}
    </div>
  );
}

function append(editor: EditorView | null, sql: string): void {
  if (!editor) return;
  const text = editor.state.doc.toString();
  const gap = text.trim() ? `${text.trimEnd().endsWith(";") ? "" : ";"}\n\n` : "";
  const anchor = text.length + gap.length;
  editor.dispatch({
    changes: { from: text.length, insert: gap + sql },
    selection: { anchor, head: anchor + sql.length },
    scrollIntoView: true,
  });
  setTimeout(() => editor.focus(), 50);
}

function progress({ finished_statements, elapsed_ms, progress }: Job): string {
  const read = progress.rows_to_scan
    ? ` · ${count(progress.rows_scanned)} of ${count(progress.rows_to_scan)} rows read`
    : "";
  const written = progress.rows_written ? ` · ${count(progress.rows_written)} rows written` : "";
  return `Statement ${finished_statements + 1} · ${duration(elapsed_ms)}${read}${written}`;
}
