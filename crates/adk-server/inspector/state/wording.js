// Turns what the server says to a program into sentences for a person.

import { Refusal } from "./api.js";

/** @type {Record<number, string>} */
const REFUSALS = {
  0: "That did not reach the server. Try again when it is back.",
  401: "You are no longer signed in.",
  408: "The upload took too long. Try again.",
  409: "A run has this session, perhaps in another process. Try again when it has ended.",
  429: "The server has too much to do. Try again in a moment.",
  507: "The server's disk is full, so nothing was saved.",
};

/** Gives a message of the server a capital and a full stop. @param {string} text */
export function sentence(text) {
  const quoted = text.trim().replace(/`([^`\n]+)`/g, "“$1”");
  const whole = quoted.replace(/^\p{Ll}(?=\p{L}*(\s|$))/u, (first) => first.toUpperCase());
  return !whole || /[.!?]$/.test(whole) ? whole : `${whole}.`;
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Refusal)) {
    return sentence(error instanceof Error ? error.message : `${error}`);
  }
  const { status, message } = error;
  if (status === 413) return `That is more than the server takes. ${sentence(message)}`;
  if (/^call "[^"]*" is not (waiting|uncertain)/.test(message)) return "This was decided already.";
  const cause = message.replace(
    /^call "[^"]*" still waits, because its schema refuses [^.]*\. /,
    "",
  );
  return REFUSALS[status] ?? sentence(cause.replace(/^call "[^"]*"/, "this call"));
}
