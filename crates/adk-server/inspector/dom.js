// Builds elements. A string always becomes a text node, so nothing here can make markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {...Child} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} label @param {string} classes @param {(click: MouseEvent) => void} action */
export function button(label, classes, action) {
  const element = el("button", classes, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/**
 * @template {HTMLElement} Element
 * @param {string} id @param {new () => Element} type
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page has no #${id}`);
}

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

/** Shows cents, or three digits of a smaller amount. @param {number | undefined} amount */
export function dollars(amount) {
  if (amount === undefined) return "";
  return `$${amount === 0 || amount >= 1 ? amount.toFixed(2) : amount.toPrecision(3)}`;
}

/** @param {number} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

/** @param {...(string | false | null | undefined)} facts */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}
