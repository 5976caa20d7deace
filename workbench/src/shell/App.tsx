import { useState } from "preact/hooks";
import { hasToken, request, SIGNED_OUT, signOut } from "../api/client";
import { useLoad, useWindowEvent } from "../common/hooks";
import { Icon } from "../common/Icon";
import { link, useRoute } from "../common/route";
import { Badge } from "../common/States";
import { SqlView } from "../sql/SqlView";
import { TableView } from "../table/TableView";
import { Catalogs } from "./Catalogs";
import { type Identity, IdentityContext } from "./identity";
import { Logo, SignIn } from "./SignIn";
import { toggleTheme } from "./theme";

export function App() {
  const [isSignedIn, setSignedIn] = useState(hasToken());
  useWindowEvent(SIGNED_OUT, () => setSignedIn(false));
  return isSignedIn ? <Workbench /> : <SignIn onDone={() => setSignedIn(true)} />;
}

function Workbench() {
  const identity = useLoad("identity", () => request<Identity>("GET", "identity")).value;
  const [view, name, ...tabs] = useRoute();
  const table = view === "table" ? name : undefined;
  return (
    <IdentityContext.Provider value={identity}>
      <aside>
        <Logo />
        <a class="entry" href={link("sql")} aria-current={table ? undefined : "page"}>
          <Icon name="play" />
          SQL
        </a>
        <Catalogs current={table} />
        <footer>
          <span class="who" title={identity?.name}>
            {identity?.name}
          </span>
          {identity && <Badge>{identity.role}</Badge>}
          <button
            type="button"
            class="quiet"
            onClick={toggleTheme}
            title="Light or dark"
            aria-label="Light or dark"
          >
            <Icon name="theme" />
          </button>
          <button type="button" class="quiet" onClick={signOut}>
            Sign out
          </button>
        </footer>
      </aside>
      <main>
        {/* It stays, so that its script and results do. */}
        <SqlView isHidden={table !== undefined} />
        {table && <TableView key={table} table={table} tabs={tabs} />}
      </main>
    </IdentityContext.Provider>
  );
}
