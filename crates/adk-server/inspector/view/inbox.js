// All that waits for a person, across sessions, with the controls that decide it.

import { addressOf } from "../state/address.js";
import { pathOf } from "../state/api.js";
import { button, el } from "./dom.js";
import { ago, count, dotted } from "./format.js";
import { markdown } from "./markdown.js";
import { question } from "./question.js";
import { standingOf } from "./turn.js";

/** @import { Workspace } from "../state/workspace.js" */
/** @import { Call, Summary } from "../types.js" */

/**
 * Returns what the model said with the call, or with the script or Task that made it.
 * @param {Call} call
 */
function explanation(call) {
  let outermost = call;
  while (outermost.caller) outermost = outermost.caller;
  const { steps } = call.turn;
  const step = steps
    .slice(0, steps.indexOf(outermost) + 1)
    .findLast(({ kind }) => kind === "model");
  return step?.kind === "model" && step.text.trim() ? step : undefined;
}

/** @param {Summary} summary @param {Workspace} workspace */
function card(summary, workspace) {
  const session = workspace.conversation(summary);
  const { app, user, id, title, updated_ms } = summary;
  const calls = session.log.questions();
  const items = calls.flatMap((call, index) => {
    const [said, before] = [explanation(call), calls[index - 1]];
    const isNew = said && said !== (before && explanation(before));
    const words =
      isNew && el("div.reply", { key: said.key }, markdown(said.text, session, said.reply?.seq));
    return [...(words ? [words] : []), question(call, session)];
  });
  const { latest } = session.log;
  const parked = latest.ended?.reason === "parked" && standingOf(latest, session);
  return el(
    "article.card",
    { key: pathOf(summary), "data-home": "a" },
    el("h2", el("a", { href: addressOf(summary), dir: "auto" }, title || id)),
    el("p.quiet", dotted(ago(updated_ms), app, user, id)),
    items,
    parked &&
      el("div.ending", parked.why, el("div.facts", parked.badge, parked.buttons), parked.problem),
    session.presence === "loading" && el("p.quiet", session.trouble || "Reading…"),
  );
}

/** @param {Workspace} workspace */
export function inbox(workspace) {
  const { sessions, total } = workspace.inbox;
  const more = total - sessions.length;
  const hint = "Approvals, questions and effects in doubt gather here, from all your sessions.";
  if (total === 0) return el("div.blank", el("h2", "Nothing waits for you"), el("p", hint));
  return el(
    "div.scroll",
    { id: "waiting" },
    el(
      "div.column",
      sessions.map((summary) => card(summary, workspace)),
      more > 0 && button("earlier", count(more, "more session"), () => workspace.showMoreWaiting()),
    ),
  );
}
