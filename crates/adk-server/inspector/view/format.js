// Writes numbers and times for a person.

/** @import { Usage } from "../types.js" */

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** Shows cents, or two digits of a smaller amount. @param {number | undefined} amount */
export function dollars(amount) {
  if (amount === undefined) return "";
  return `$${amount === 0 || amount >= 0.1 ? amount.toFixed(2) : amount.toPrecision(2)}`;
}

/** @param {Usage} usage */
export function spent({ input_tokens, output_tokens, cost, lacksCost }) {
  const tokens = input_tokens + output_tokens;
  const price = cost !== undefined && `${lacksCost ? "over " : ""}${dollars(cost)}`;
  return dotted(tokens > 0 && count(tokens, "token"), price);
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

/** Writes a time, with its date unless that is today. @param {number} time */
export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString();
}

/** @param {...(string | false | null | undefined)} facts */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}
