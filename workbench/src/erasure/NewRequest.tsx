// A request is made only after its dry run has been shown.

import { useState } from "preact/hooks";
import { type Called, call } from "../api/jobs";
import { counted } from "../common/format";
import { useTask } from "../common/hooks";
import { Busy, Failure, Panel, Remarks } from "../common/States";

interface Outcome {
  request: string | null;
  state: string;
  num_rows: number;
  num_files: number;
  num_lost_versions: number;
}

const BLANK = { where: "", reason: "", requested_by: "", approved_by: "", due: "30d", now: false };

export function NewRequest({ table, onClose }: { table: string; onClose: () => void }) {
  const [fields, setFields] = useState(BLANK);
  const task = useTask<Called<Outcome>>();
  const outcome = task.value?.rows[0];
  const change = (changed: Partial<typeof BLANK>) => {
    setFields({ ...fields, ...changed });
    task.reset();
  };
  const send = (dry_run: boolean) => task.start(() => call("erase", { table, ...fields, dry_run }));
  const preview = (event: Event) => {
    event.preventDefault();
    send(true);
  };
  const input = (
    name: Exclude<keyof typeof BLANK, "now">,
    label: string,
    example: string,
    isRequired: boolean,
  ) => (
    <label class={name}>
      {label}
      <input
        required={isRequired}
        placeholder={example}
        autocomplete="off"
        value={fields[name]}
        onInput={(event) => change({ [name]: event.currentTarget.value })}
      />
    </label>
  );
  return (
    <Panel title="New request">
      <form class="request" onSubmit={preview}>
        <fieldset disabled={task.isBusy}>
          {input("where", "Condition", "user_id = 'u42'", true)}
          {input("reason", "Reason", "GDPR 17", true)}
          {input("requested_by", "Requested by", "", true)}
          {input("approved_by", "Approved by", "optional", false)}
          {input("due", "Due in", "30d", false)}
          <label class="check">
            <input
              type="checkbox"
              checked={fields.now}
              onChange={(event) => change({ now: event.currentTarget.checked })}
            />
            Purge, clean and verify at once
          </label>
        </fieldset>
        {task.isBusy && <Busy>Searching the table's files</Busy>}
        {task.problem && <Failure problem={task.problem} />}
        <Remarks of={task.value} />
        {outcome?.request === null && (
          <p class="notice warn" role="status">
            This erases {counted(outcome.num_rows, "live row")}. Completing it removes{" "}
            {counted(outcome.num_files, "file")} and {counted(outcome.num_lost_versions, "version")}{" "}
            of the history, for good.
          </p>
        )}
        {outcome?.request && (
          <p class="notice good" role="status">
            The request {outcome.request} is {outcome.state}.
          </p>
        )}
        <footer class="toolbar">
          <button type="submit" disabled={task.isBusy}>
            Preview
          </button>
          <button
            type="button"
            class="danger"
            disabled={outcome?.request !== null}
            onClick={() => send(false)}
          >
            Erase
          </button>
          <span class="grow" />
          <button type="button" class="quiet" onClick={onClose}>
            Close
          </button>
        </footer>
      </form>
    </Panel>
  );
}
