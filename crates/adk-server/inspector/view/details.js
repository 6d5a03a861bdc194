// What a session has beside its turns: files, standing approvals and state.

import { COMPOSER } from "../state/conversation.js";
import { choose, show } from "./dialog.js";
import { button, el, problem } from "./dom.js";
import { attachment } from "./files.js";
import { count, dotted, spent } from "./format.js";
import { fields, revealed, section } from "./text.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Workspace } from "../state/workspace.js" */

const PLACE = "details";

/** @param {Conversation} session @param {Workspace} workspace */
async function remove(session, workspace) {
  const text = "Its turns, receipts and files go for good. What its calls did is not undone.";
  const choice = await choose("Delete this session?", text, { danger: "Delete", keep: "Keep it" });
  if (choice === "danger") await workspace.delete(session, COMPOSER);
}

/** @param {Conversation} session @param {Workspace} workspace */
export function showDetails(session, workspace) {
  show("Details", "details", () => {
    const { log, key, path } = session;
    const files = [...log.files().values()].map((file) =>
      attachment({ session: path, file, showsPicture: false }),
    );
    const allowed = [...log.allowed].map(([tool, covers]) => {
      const withdraw = button(
        "link.withdraw",
        "Withdraw",
        () => void session.withdraw(PLACE, tool),
      );
      return el(
        "p",
        { key: tool },
        el("b", revealed(tool)),
        ` need not ask in this ${covers}. `,
        withdraw,
      );
    });
    return [
      section("session", el("p", key.id)),
      section("app and user", el("p", dotted(key.app, key.user))),
      section("so far", el("p", dotted(count(log.latest.number, "turn"), spent(log.usage)))),
      section("files", files.length > 0 ? el("div.files", files) : el("p", "None")),
      allowed.length > 0 && section("allowed", allowed, problem(session.problemAt(PLACE))),
      log.state.size > 0 && [
        el("h3", "State that this session wrote"),
        fields(Object.fromEntries(log.state)),
      ],
      el(
        "div.choices",
        button("danger", "Delete session", () => void remove(session, workspace), { id: "delete" }),
      ),
    ];
  });
}
