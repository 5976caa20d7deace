import { useState } from "preact/hooks";
import { request, setToken } from "../api/client";
import { useTask } from "../common/hooks";
import { Failure } from "../common/States";

export function Logo() {
  return (
    <div class="logo">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d="M2 3h12M2 13h12" />
        <path d="M2 8h7" />
      </svg>
      rowmark
    </div>
  );
}

export function SignIn({ onDone }: { onDone: () => void }) {
  const [token, setText] = useState("");
  const attempt = useTask<void>();
  const submit = (event: Event) => {
    event.preventDefault();
    setToken(token.trim());
    attempt.start(() => request("GET", "identity").then(onDone));
  };
  return (
    <form class="sign-in panel" onSubmit={submit}>
      <Logo />
      <label>
        Token
        <input
          type="password"
          required
          pattern=" *[!-~]+ *"
          value={token}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <p>
        The server printed one when it started, unless its configuration or{" "}
        <code>ROWMARK_TOKEN</code> has it.
      </p>
      {attempt.problem && <Failure problem={{ message: attempt.problem.message }} />}
      <button type="submit" class="primary" disabled={attempt.isBusy}>
        Sign in
      </button>
    </form>
  );
}
