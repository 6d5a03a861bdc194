// What follows from the events of one call.

import { isObject, parseOrKeep } from "./json.js";

/** @import { Call, Step } from "../types.js" */

export const REHEARSAL = "adk.rehearsal";

/** @param {Call} call */
export function isWaiting({ question, decided, receipt }) {
  return question !== undefined && !decided && !receipt;
}

/** @param {Call} call */
export function isInDoubt({ receipt, settled, cutOff = false }) {
  return !settled && (receipt ? receipt.uncertain === true || receipt.verified === false : cutOff);
}

/** Tells whether it has started and not stopped, as far as the log knows. @param {Call} call */
export function isUnderWay(call) {
  return call.started !== undefined && !call.receipt && !call.suspended && !call.cutOff;
}

/** Tells whether it stands for a tool's wait, and is no call of a tool. @param {Call} call */
export function isPause({ call }) {
  return call.name.startsWith("adk.");
}

/**
 * Tells whether a rehearsal's list, which has this call too, is up for approval.
 * @param {Call} call
 */
export function isListed(call) {
  const list = call.caller?.children.at(-1);
  if (list?.kind !== "call" || list === call || list.call.name !== REHEARSAL) return false;
  return isWaiting(list) && isWaiting(call) && !isPause(call) && !call.question?.repeats;
}

/** Tells whether only a person can take the call further. @param {Call} call */
export function asksPerson(call) {
  const asks = isWaiting(call) && ["answer", undefined].includes(call.question?.waits_for);
  return (asks && !isListed(call)) || isInDoubt(call);
}

/** Tells whether it waits for anything, or is in doubt. @param {Call} call */
export function isOpen(call) {
  return isWaiting(call) || isInDoubt(call);
}

/**
 * Returns the waits of a tool that has made no calls, which are shown as part of it.
 * @param {Call} call
 */
export function ownPauses(call) {
  const pauses = call.children.filter((step) => step.kind === "call").filter(isPause);
  return pauses.length === call.children.length && textArgument(call, "code") === undefined
    ? pauses
    : [];
}

/** @param {Step[]} steps @returns {Call[]} */
export function callsIn(steps) {
  return steps.flatMap((step) => (step.kind === "call" ? [step, ...callsIn(step.children)] : []));
}

/** @type {WeakMap<object, unknown>} */
const parsed = new WeakMap();

/** @param {Call} call */
export function argumentsOf({ call }) {
  if (!parsed.has(call)) parsed.set(call, parseOrKeep(call.arguments));
  return parsed.get(call);
}

/** Returns an argument, if it is text. @param {Call} call @param {string} name */
export function textArgument(call, name) {
  const given = argumentsOf(call);
  return isObject(given) && typeof given[name] === "string" ? given[name] : undefined;
}

/** Returns the name of the tool, also for one of its waits. @param {Call} call */
export function toolOf(call) {
  return (isPause(call) && textArgument(call, "tool")) || call.call.name;
}
