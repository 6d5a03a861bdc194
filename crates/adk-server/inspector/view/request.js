// Shows what a model was sent at one step.

import { request } from "../state/api.js";
import { changed } from "../state/changes.js";
import { parseOrKeep } from "../state/json.js";
import { explain } from "../state/wording.js";
import { show } from "./dialog.js";
import { button, el, problem } from "./dom.js";
import { attachments } from "./files.js";
import { count } from "./format.js";
import { row } from "./row.js";
import { block, data, fields, revealed, section } from "./text.js";

/** @import { Follower } from "../state/follower.js" */
/** @import { ModelRequest, Part } from "../types.js" */

const SHOWN_MESSAGES = 100;

const SOURCES =
  "The messages are rebuilt from the log. The instruction and the tools are the agent's " +
  "present ones. What a plugin changed is not recorded.";

/** @param {Part} part @param {string} session */
function partOf({ text, reasoning, call, result, file, image }, session) {
  const pictures = result?.images ?? (image ? [image] : []);
  return [
    text !== undefined && block(text, "plain"),
    reasoning !== undefined && [el("p.quiet", "Reasoning"), block(reasoning, "plain")],
    call && [el("p.quiet", `Calls ${revealed(call.name)}`), fields(parseOrKeep(call.arguments))],
    result && [el("p.quiet", `Result of ${revealed(result.name)}`), data(result.content)],
    attachments(session, result?.files ?? (file ? [file] : []), pictures),
  ];
}

/** @param {Follower} session @param {number} seq The position of the model's reply. */
export function showRequest({ path }, seq) {
  /** @type {ModelRequest | undefined} */
  let sent;
  let trouble = "";
  let shown = SHOWN_MESSAGES;
  request(`${path}/requests/${seq}`)
    .then(
      (answer) => (sent = answer),
      (error) => (trouble = explain(error)),
    )
    .finally(changed);
  const showAll = () => {
    shown = Infinity;
    changed();
  };
  show("What the model saw", "wide", () => {
    if (!sent) return problem(trouble) || el("p.quiet", "Reading the log…");
    const { instruction, tools, messages } = sent;
    const toolRows = tools?.map(({ name, description, schema }) => {
      const head = [el("b.name", revealed(name)), el("span.gist", description.slice(0, 200))];
      return row(name, {
        classes: "call",
        head,
        body: () => [block(description, "words"), data(schema)],
      });
    });
    const hidden = messages.length - shown;
    return [
      el(
        "p.quiet",
        tools ? SOURCES : "Only an administrator sees the agent's instruction and tools.",
      ),
      !!instruction && section("instruction", block(instruction, "plain")),
      !!toolRows?.length && section(count(toolRows.length, "tool"), el("div.steps", toolRows)),
      hidden > 0 && button("earlier", `Show ${count(hidden, "earlier message")}`, showAll),
      messages.slice(-shown).map(({ role, parts }) =>
        section(
          role,
          parts.map((part) => partOf(part, path)),
        ),
      ),
    ];
  });
}
