// Shows one tool call: what was asked, what came back, its receipt, and what a person must decide.

import { answer } from "./answers.js";
import { parse } from "./api.js";
import { dotted, el } from "./dom.js";
import { attachments } from "./files.js";
import { block, data, image, revealed, section } from "./text.js";
import { isInDoubt, isWaiting } from "./turns.js";
import { waysOut } from "./waits.js";

/** @import { Call, Controls, Receipt } from "./types.js" */

/** The fields of a result that are printed text, and how each is shown. */
const OUTPUTS = /** @type {const} */ ([
  ["stdout", "Output", "plain"],
  ["stderr", "Errors", "error"],
  ["traceback", "Traceback", "error"],
  ["error", "Error", "error"],
]);

const NEEDS = {
  approval: "needs approval",
  answer: "needs an answer",
  job: "waits for a job",
  time: "sleeps",
};

/** @param {unknown} value @returns {value is Record<string, unknown>} */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {Call} call @returns {unknown} */
function argumentsOf({ call }) {
  try {
    return parse(call.arguments);
  } catch {
    return call.arguments;
  }
}

/**
 * Returns a few words on how the call stands, and their tone.
 * @param {Call} call
 * @returns {[string, string]}
 */
export function standing(call) {
  const { receipt, settled } = call;
  if (isWaiting(call)) return [NEEDS[call.question?.waits_for ?? "approval"], "waiting"];
  const doubt = receipt && !receipt.uncertain ? "unverified" : "uncertain";
  if (isInDoubt(call)) return [doubt, "uncertain"];
  if (settled) return settled.happened ? ["happened", "completed"] : ["did not happen", ""];
  const isWait = call.call.name.startsWith("adk.");
  if (call.decided?.approved && !call.started && (isWait || !receipt)) return [verdict(call), ""];
  if (!receipt && call.suspended) return ["paused", ""];
  if (!receipt) return call.started ? ["started", "unfinished"] : ["not started", ""];
  if (call.decided?.approved === false) return [verdict(call), ""];
  if (receipt.status === "undispatched") return ["not run", ""];
  if (receipt.status !== "returned" && receipt.result.is_error) return [receipt.status, "failed"];
  const { content } = receipt.result;
  if (isObject(content) && content.traceback) return ["raised", "failed"];
  return [receipt.replay_of ? "replayed" : receipt.verified ? "verified" : "returned", "completed"];
}

/** Says how the call's wait ended. @param {Call} call */
function verdict({ decided }) {
  if (decided?.expired) return decided.approved ? "woke" : "expired";
  if (decided?.answer !== undefined) return "answered";
  return decided?.arguments ? "edited" : decided?.approved ? "approved" : "denied";
}

/** @param {Call} call */
export function gist(call) {
  const given = argumentsOf(call);
  if (!isObject(given)) return revealed(call.call.arguments.slice(0, 200));
  const pairs = Object.entries(given).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const line = typeof given.code === "string" ? given.code.trim().split("\n")[0] : pairs.join(", ");
  return revealed((line ?? "").slice(0, 200));
}

/** @param {Call} call */
export function hasCode(call) {
  const given = argumentsOf(call);
  return isObject(given) && typeof given.code === "string";
}

/** @param {Call} call */
export function request(call) {
  const given = argumentsOf(call);
  if (!isObject(given) || typeof given.code !== "string") {
    return given === "" ? [] : [section("Arguments", data(given))];
  }
  const { code, ...rest } = given;
  const more = Object.keys(rest).length > 0;
  return [section("Code", block(code, "code")), more && section("Arguments", data(rest))];
}

/** @param {Receipt} receipt */
function outputs({ result }) {
  const pictures = [...(result.images ?? []).map(image), ...attachments(result.files ?? [])];
  if (!isObject(result.content)) return [section("Result", data(result.content), ...pictures)];
  const rest = { ...result.content };
  const shown = [];
  for (const [field, label, style] of OUTPUTS) {
    const text = rest[field];
    if (typeof text !== "string") continue;
    shown.push(section(label, block(text, style)));
    delete rest[field];
  }
  const obvious = (/** @type {string} */ field) =>
    (field === "status" && rest.status === "success") || (field === "uncertain" && result.is_error);
  if (shown.length === 0 || !Object.keys(rest).every(obvious)) {
    shown.push(section("Result", data(rest)));
  }
  return [...shown, ...pictures];
}

/** @param {Call} shown */
export function response(shown) {
  const { call, receipt, started, decided, settled } = shown;
  if (!receipt) return [];
  const facts = dotted(
    `Receipt ${call.id}`,
    receipt.status,
    started?.effect.replace("_", "-"),
    decided && verdict(shown) + (decided.by ? ` by ${decided.by}` : ""),
    receipt.replay_of && `replay of ${receipt.replay_of}`,
    receipt.retry_of && `retry of ${receipt.retry_of}`,
    settled && `settled by ${settled.by.replace("_", "-")}`,
    receipt.signature && `signature ${receipt.signature.slice(0, 12)}`,
  );
  const given = decided?.answer !== undefined && [section("Answer", data(decided.answer))];
  return [...(given || outputs(receipt)), el("p", "receipt", facts)];
}

/**
 * Returns the panel that asks a person about the call, if it needs one.
 * @param {Call} call @param {Controls} controls
 */
export function question(call, { act }) {
  const { id, name } = call.call;
  /** @param {string} tone @param {string} title @param {string} why @param {HTMLElement[]} answers */
  const panel = (tone, title, why, ...answers) => {
    const words = el("div", "grow", el("b", "", title), el("p", "", revealed(why)));
    return el("div", `question ${tone}`, words, ...answers);
  };
  if (call.question && isWaiting(call)) {
    const { reason, deadline_ms } = call.question;
    const until = deadline_ms ? ` (until ${new Date(deadline_ms).toLocaleString()})` : "";
    const [title, ...answers] = waysOut(call.question, act);
    return panel("waiting", title, reason + until, ...answers);
  }
  if (!isInDoubt(call)) return undefined;
  /** @param {string} label @param {boolean} happened */
  const settle = (label, happened) => {
    const classes = `settle ${happened ? "happened" : "not-happened"}`;
    return answer(label, classes, () => act("resume", { settle: { [id]: happened } }));
  };
  const why = !call.receipt
    ? "It was started and has no result. Unless it is running elsewhere, nobody knows how it ended."
    : call.receipt.uncertain
      ? "It was started, and nobody knows how it ended. Check, and the model will be told."
      : "It reported success, but a check could not find its effect.";
  const answers = [settle("It did not", false), settle("It happened", true)];
  return panel("uncertain", `Did ${name} take effect?`, why, ...answers);
}
