// What stands in place of content: while it loads, when there is none, and when it has failed.

import type { ComponentChildren } from "preact";
import type { Problem } from "../api/client";
import { sentence } from "./format";
import type { Loading } from "./hooks";

export function Loaded<T>({
  from,
  children,
}: {
  from: Loading<T>;
  children: (value: T) => ComponentChildren;
}) {
  if (from.problem) return <Failure problem={from.problem} />;
  return from.value === undefined ? <Busy>Loading</Busy> : children(from.value);
}

export function Busy({ children }: { children: ComponentChildren }) {
  return (
    <p class="busy" role="status">
      <span class="spinner" />
      {children}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Failure({
  problem,
  children,
}: {
  problem: Pick<Problem, "message" | "hint">;
  children?: ComponentChildren;
}) {
  return (
    <div class="notice bad" role="alert">
      <strong>
        <Prose text={problem.message} />
      </strong>
      {problem.hint && (
        <p>
          <Prose text={problem.hint} />
        </p>
      )}
      {children}
    </div>
  );
}

/** What a statement that ran has to add. */
export function Remarks({ of }: { of?: { warnings: string[]; failure?: string } }) {
  return (
    <>
      {of?.failure && <Failure problem={{ message: of.failure }} />}
      {of?.warnings.map((warning) => (
        <p key={warning} class="notice warn">
          <Prose text={warning} />
        </p>
      ))}
    </>
  );
}

/** A message of the server, with what it has in backticks as code. */
export function Prose({ text }: { text: string }) {
  const parts = sentence(text).split(/`([^`]*)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Panel({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children}
    </section>
  );
}

export function Badge({
  tone = "",
  children,
}: {
  tone?: "" | "good" | "warn" | "bad";
  children: ComponentChildren;
}) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
