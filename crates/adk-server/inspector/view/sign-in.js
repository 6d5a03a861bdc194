// Asks for a token. Nothing else is on the page meanwhile.

import { isOffline } from "../state/api.js";
import { el, problem } from "./dom.js";
import { focusAtOnce } from "./focus.js";

/** @import { Workspace } from "../state/workspace.js" */

/** @param {Workspace} workspace */
export function signIn(workspace) {
  const isWrong = workspace.access === "wrong token";
  return el(
    "main.sign-in",
    el(
      "form",
      {
        onSubmit: (event) => {
          event.preventDefault();
          const secret = `${new FormData(event.currentTarget).get("token")}`.trim();
          event.currentTarget.reset();
          void workspace.signIn(secret);
        },
      },
      el("img", { src: "inspector/icon.svg", alt: "", width: 36, height: 36 }),
      el("h1", "This server needs a token"),
      el("p.quiet", "It stays in this tab, and goes only to this server."),
      el("input", {
        id: "token",
        name: "token",
        type: "password",
        autocomplete: "off",
        "aria-label": "Token",
        pattern: "\\s*[!-~]+\\s*",
        required: true,
        ref: focusAtOnce,
      }),
      problem(
        isOffline
          ? "The server cannot be reached."
          : isWrong
            ? "The server does not know that token."
            : "",
      ),
      el("button.primary", "Sign in"),
    ),
  );
}
