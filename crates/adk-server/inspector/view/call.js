// Describes one tool call: how it stands, what was asked, what came back, and its receipt.

import {
  REHEARSAL,
  argumentsOf,
  isInDoubt,
  isListed,
  isPause,
  isWaiting,
  ownPauses,
  textArgument,
} from "../state/calls.js";
import { isObject, parseOrKeep } from "../state/json.js";
import { el } from "./dom.js";
import { dotted } from "./format.js";
import { listedCalls } from "./question.js";
import { block, fields, revealed, section } from "./text.js";

/** @import { Call, Result } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/** The fields of a result that are printed text, and how each is shown. */
const OUTPUTS = /** @type {const} */ ([
  ["stdout", "output", "plain"],
  ["stderr", "errors", "error"],
  ["traceback", "traceback", "error"],
  ["error", "error", "error"],
]);

/** @type {Record<string, [string, string]>} */
const WAITS = {
  approval: ["needs approval", "waiting"],
  answer: ["needs an answer", "waiting"],
  job: ["waits for a job", "paused"],
  time: ["asleep", "paused"],
};

/** @type {Record<string, string>} */
const PAUSES = {
  "adk.confirm": "Confirmation",
  "adk.question": "Question",
  "adk.job": "Job",
  "adk.sleep": "Sleep",
  [REHEARSAL]: "Preview",
};

/** @param {Call} call */
export function nameOf({ call }) {
  return Object.hasOwn(PAUSES, call.name) ? `${PAUSES[call.name]}` : revealed(call.name);
}

/**
 * Returns a few words on how the call stands, and their tone.
 * @param {Call} call @param {boolean} isLive Whether a run has its turn.
 * @returns {[string, string]}
 */
export function standing(call, isLive) {
  const { receipt, settled, decided } = call;
  const pause = ownPauses(call).find(isWaiting);
  if (pause) return standing(pause, isLive);
  if (isListed(call)) return ["in the list below", ""];
  if (isWaiting(call)) return WAITS[call.question?.waits_for ?? "approval"] ?? ["waits", "paused"];
  if (isInDoubt(call)) {
    return [receipt && !receipt.uncertain ? "unverified" : "uncertain", "uncertain"];
  }
  if (settled) return settled.happened ? ["happened", "completed"] : ["did not happen", ""];
  if (decided && (!decided.approved || (!call.started && (isPause(call) || !receipt)))) {
    return [verdict(call), ""];
  }
  if (!receipt && call.suspended) return ["paused", ""];
  if (!receipt && !call.started) return [isLive ? "next" : "not started", ""];
  if (!receipt) return isLive ? ["running", "running"] : ["no result", ""];
  if (receipt.type === "carried") return ["not undone", "paused"];
  if (receipt.replay_of) return ["not repeated", "completed"];
  if (receipt.status === "undispatched") return ["not run", ""];
  if (receipt.result.is_error && receipt.status !== "returned") return [receipt.status, "failed"];
  const { content } = receipt.result;
  if (isObject(content) && content.traceback) return ["raised", "failed"];
  return [call.original ? "edited" : receipt.verified ? "verified" : "", "completed"];
}

/** Says how the call's wait ended. @param {Call} call */
function verdict({ decided }) {
  if (decided?.expired) return decided.approved ? "woke" : "expired";
  if (decided?.answer !== undefined) return "answered";
  return decided?.arguments ? "edited" : decided?.approved ? "approved" : "denied";
}

/** Returns one line about the call. @param {Call} call */
export function gist(call) {
  const [given, code] = [argumentsOf(call), textArgument(call, "code")];
  const short = (/** @type {unknown} */ value) =>
    (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 200);
  if (!isObject(given)) return revealed(short(given));
  if (code !== undefined) return revealed(short(code.trim().split("\n", 1)[0]));
  if (isPause(call)) return revealed(short(call.decided?.answer ?? call.question?.reason ?? ""));
  if (call.call.name === "ask_user") return revealed(short(given.question ?? ""));
  // Lists and objects would crowd out the path or the name that tells one call from the next.
  const all = Object.entries(given);
  const simple = all.filter(([, value]) => !isObject(value) && !Array.isArray(value));
  const entries = simple.some(([, value]) => typeof value === "string") ? simple : all;
  const pairs = entries.map(
    ([name, value]) => (entries.length > 1 ? `${name}: ` : "") + short(value),
  );
  return revealed(short(pairs.join(", ")));
}

/** Shows what was asked. @param {Call} call @returns {Child} */
export function asked(call) {
  if (call.call.name === REHEARSAL) return listedCalls(call);
  if (isPause(call)) return fields({ asked: call.question?.reason ?? "" });
  return [
    call.call.arguments !== "" && fields(argumentsOf(call)),
    !!call.original && [el("p.quiet", "Before it was edited"), fields(parseOrKeep(call.original))],
  ];
}

/** @param {Result} result @returns {Child} */
export function outputs({ content, files, is_error }) {
  if (!isObject(content)) return fields({ result: content });
  const rest = { ...content };
  const printed = OUTPUTS.flatMap(([field, label, style]) => {
    const text = rest[field];
    if (typeof text !== "string") return [];
    delete rest[field];
    return text ? section(label, block(text, style)) : [];
  });
  // These repeat what the row shows anyway.
  if (rest.status === "success" || content.traceback) delete rest.status;
  if (is_error) delete rest.uncertain;
  if (files) delete rest.files;
  // A sheet of many fields would be as long as it likes, and a block is cut.
  const others = Object.keys(rest).length > 8 ? fields({ result: rest }) : fields(rest);
  return [printed.length > 0 && el("div.fields", printed), others];
}

/** Shows what came back, and the receipt. @param {Call} shown @returns {Child} */
export function returned(shown) {
  const { call, receipt, started, decided, settled } = shown;
  const facts = dotted(
    `${receipt ? "Receipt" : "Call"} ${call.id}`,
    receipt?.status,
    // The calls that it made have effects of their own.
    shown.children.length === ownPauses(shown).length && started?.effect.replace("_", "-"),
    decided && verdict(shown) + (decided.by ? ` by ${decided.by}` : ""),
    !decided && !!started?.approved_by && "approved beforehand",
    receipt?.replay_of && `answered with the result of ${receipt.replay_of}`,
    receipt?.retry_of && `retry of ${receipt.retry_of}`,
    settled && `settled by ${settled.by.replace("_", "-")}`,
  );
  return [
    !!decided?.reason && fields({ reason: decided.reason }),
    decided?.answer !== undefined
      ? fields({ answer: decided.answer })
      : receipt && !isPause(shown) && outputs(receipt.result),
    (receipt || shown.children.length === 0) &&
      el("p.receipt", { title: receipt?.signature && `Signature ${receipt.signature}` }, facts),
  ];
}
