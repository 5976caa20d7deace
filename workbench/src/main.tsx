import { render } from "preact";
import { adoptTokenFromLink } from "./api/client";
import { App } from "./shell/App";

adoptTokenFromLink();
render(<App />, document.body);
