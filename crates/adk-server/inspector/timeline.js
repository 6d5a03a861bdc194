// Shows one turn: the message, a row for each model step and tool call, and the reply.

import { answer } from "./answers.js";
import { gist, hasCode, question, request, response, standing } from "./call.js";
import { count, dollars, dotted, duration, el } from "./dom.js";
import { attachments } from "./files.js";
import { block, image, prose, section } from "./text.js";
import { elapsed, isInDoubt, isWaiting } from "./turns.js";

/** @import { Call, Controls, Part, Reply, Step, Turn, Usage } from "./types.js" */
/** @import { Child } from "./dom.js" */

/** @param {Part[]} parts @param {"text" | "reasoning"} kind */
function joined(parts, kind) {
  return parts.map((part) => part[kind] ?? "").join("");
}

/** @param {Usage} usage */
function tokens({ input_tokens, output_tokens }) {
  return `${input_tokens.toLocaleString()} in · ${output_tokens.toLocaleString()} out`;
}

/**
 * Draws where a step lies within its turn, and says how long it took.
 * @param {Turn} turn @param {number} from @param {number} to @param {string} tone
 */
function timing(turn, from, to, tone) {
  const [start, end, total] = [elapsed(turn, from), elapsed(turn, to), elapsed(turn) || 1];
  const bar = el("i", tone);
  bar.style.left = `min(${(100 * start) / total}%, 100% - 4px)`;
  bar.style.width = `${(100 * (end - start)) / total}%`;
  const unknown = tone === "uncertain" && end === start;
  return [el("span", "track", bar), el("span", "time", unknown ? "" : duration(end - start))];
}

/**
 * Makes a row that opens. Its body is built only then.
 * @param {{ key: string, classes: string, open: boolean, head: Child[], body: () => Child[] }} row
 * @param {Controls} controls
 */
function expandable({ key, classes, open, head, body }, { opened }) {
  const summary = el("summary", "", ...head);
  const details = el("details", classes, summary);
  const fill = () => details.children.length > 1 || details.append(el("div", "body", ...body()));
  summary.addEventListener("click", () => {
    opened.set(key, !details.open);
    fill();
  });
  details.open = opened.get(key) ?? open;
  if (details.open) fill();
  return details;
}

/** @param {Reply} reply @param {Turn} turn @param {Controls} controls */
function modelRow(reply, turn, controls) {
  const { parts } = reply.message;
  const [text, reasoning] = [joined(parts, "text"), joined(parts, "reasoning")];
  const calls = parts.flatMap((part) => part.call?.name ?? []);
  const trouble = reply.rejected ? "rejected" : reply.finish !== "stop" && reply.finish;
  const leftOut = reply.left_out?.what.join(", ").replaceAll("_", " ");
  const deed = calls.length ? text.slice(0, 200) || `calls ${calls.join(", ")}` : "replies";
  const head = [
    el("b", "name", reply.model === undefined ? "Step" : "Model"),
    el("span", "gist", deed),
    trouble && el("span", "badge failed", trouble.replace("_", " ")),
    leftOut && el("span", "badge uncertain", `without ${leftOut}`),
    reply.usage && el("span", "tokens", tokens(reply.usage)),
    ...timing(turn, reply.time_ms - reply.duration_ms, reply.time_ms, "model"),
  ];
  const cached = reply.usage && count(reply.usage.cached_tokens, "cached token");
  const used = dotted(cached, dollars(reply.usage?.cost));
  const body = () => [
    reasoning && section("Reasoning", block(reasoning, "plain")),
    text && section("Text", block(text, "plain")),
    reply.rejected && section("Why it was rejected", block(reply.rejected, "error")),
    reply.left_out && section("What the server refused", block(reply.left_out.reason, "error")),
    ...(reply.repairs ?? []).map(({ call, written }) =>
      section(`Call ${call}, before its repair`, block(written, "plain")),
    ),
    el("p", "receipt", dotted(reply.model, `event ${reply.seq}`, `finish: ${reply.finish}`, used)),
  ];
  const row = { key: `step ${reply.seq}`, classes: "row model", open: false, head, body };
  return expandable(row, controls);
}

/** @param {Call} call @returns {boolean} */
function needsPerson(call) {
  const inside = call.children.some((step) => step.kind === "call" && needsPerson(step));
  return isWaiting(call) || isInDoubt(call) || inside;
}

/** @param {Call} call @param {Controls} controls */
function callRow(call, controls) {
  const { started, receipt, turn, children } = call;
  const [words, tone] = standing(call);
  const head = [
    el("b", "name", call.call.name),
    el("span", "gist mono", gist(call)),
    el("span", `badge ${tone}`, words),
    ...(started && receipt
      ? timing(turn, started.time_ms, receipt.time_ms, tone)
      : [el("span", "track"), el("span", "time")]),
  ];
  const body = () => [
    ...request(call),
    children.length > 0 && el("div", "steps inner", ...rows(children, turn, controls)),
    ...response(call),
    question(call, controls),
  ];
  // A question opens its row again, even if the reader closed it while the call was running.
  const asks = needsPerson(call);
  const key = `${asks ? "question" : "call"} ${call.call.id}`;
  const classes = `row call ${tone}`;
  return expandable({ key, classes, open: asks || hasCode(call), head, body }, controls);
}

/** @param {Step[]} steps @param {Turn} turn @param {Controls} controls @returns {HTMLElement[]} */
function rows(steps, turn, controls) {
  return steps.map((step) => {
    if (step.kind === "model") return modelRow(step.reply, turn, controls);
    if (step.kind === "call") return callRow(step, controls);
    return el("div", "row note", el("b", "name", step.label), el("span", "", step.text));
  });
}

/** @param {Turn} turn @param {boolean} latest @param {Controls} controls */
function ending(turn, latest, { running, act }) {
  const { ended, usage } = turn;
  const parked = ended?.reason === "parked" ? "parked" : undefined;
  const status = parked ?? ended?.status ?? (latest && running ? "running" : "unfinished");
  const detail =
    status === "unfinished"
      ? "It is running elsewhere, or its process has ended."
      : ["failed", "cancelled", "parked"].includes(status) && ended?.detail;
  const resumable =
    ["unfinished", "cancelled", "parked"].includes(status) ||
    ["model_error", "input_limit"].includes(ended?.reason ?? "");
  const spent = usage.input_tokens + usage.output_tokens;
  const used = dotted(spent > 0 && count(spent, "token"), dollars(usage.cost));
  const facts = dotted(ended && duration(elapsed(turn)), used);
  return el(
    "footer",
    "ending",
    el("span", `badge ${status}`, status),
    el("span", "quiet", facts),
    detail && el("span", "detail", detail),
    latest && resumable && !running && answer("Resume", "resume", () => act("resume", {})),
  );
}

/**
 * @param {Turn} turn @param {boolean} latest @param {Controls} controls
 * @param {HTMLElement} draft The reply that is being written, which the latest turn shows.
 */
export function timeline(turn, latest, controls, draft) {
  const { message, time_ms, takes_up } = turn.input;
  const text = takes_up ? "An earlier turn goes on." : joined(message.parts, "text");
  const pictures = message.parts.map((part) => part.image && image(part.image));
  const files = attachments(message.parts.flatMap((part) => part.file ?? []));
  const said = el("div", "said", prose(text), ...pictures, ...files);
  said.title = new Date(time_ms).toLocaleString();
  return el(
    "article",
    "turn",
    said,
    turn.steps.length > 0 && el("div", "steps", ...rows(turn.steps, turn, controls)),
    turn.ended?.text && el("div", "reply", prose(turn.ended.text)),
    latest && draft,
    ending(turn, latest, controls),
  );
}
