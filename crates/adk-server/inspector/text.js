// Shows what users, models and tools wrote. It is coloured, and never interpreted.

import { button, count, el } from "./dom.js";

/** @import { Picture } from "./types.js" */

/** Longer text is cut until the reader asks for all of it. */
const SHOWN_CHARS = 20_000;

const TOKENS = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"""[^]*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')/,
    /\b(?<number>\d[\d_.]*|True|False|None|true|false|null)\b/,
    /\b(?<keyword>and|as|async|await|break|class|continue|def|elif|else|except|finally|for|from|if|import|in|is|lambda|not|or|pass|raise|return|try|while|with|yield)\b/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * Spells out the characters that would hide or reorder what a person is asked to approve.
 * @param {string} text
 */
export function revealed(text) {
  const escape = (/** @type {string} */ hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`;
  return text.replace(/(?![\t\n\u200c\u200d]|\r\n)[\p{Cc}\p{Cf}]/gu, escape);
}

/** @param {string} text */
function coloured(text) {
  const code = el("code", "");
  let end = 0;
  for (const match of text.matchAll(TOKENS)) {
    const [kind = ""] = Object.entries(match.groups ?? {}).find(([, found]) => found) ?? [];
    code.append(text.slice(end, match.index), el("span", kind, match[0]));
    end = match.index + match[0].length;
  }
  code.append(text.slice(end));
  return code;
}

/** @param {string} text @param {"code" | "plain" | "error"} style */
export function block(text, style) {
  const whole = revealed(text.trimEnd());
  const start = whole.slice(0, SHOWN_CHARS);
  const pre = el("pre", style, style === "code" ? coloured(start) : start);
  if (whole.length > start.length) {
    const label = `Show ${count(whole.length - start.length, "more character")}`;
    pre.append("\n", button(label, "", () => pre.replaceChildren(whole)));
  }
  return pre;
}

/** @param {unknown} value */
export function data(value) {
  if (typeof value === "string") return block(value, "plain");
  const line = JSON.stringify(value, null, 1).replace(/\n */g, " ");
  return block(line.length <= 90 ? line : JSON.stringify(value, null, 2), "code");
}

/**
 * Sets fenced code apart from the rest of a message.
 * @param {string} text
 */
export function prose(text) {
  const element = el("div", "prose");
  text.split(/^```.*$/m).forEach((piece, index) => {
    const trimmed = piece.replace(/^\n+/, "").trimEnd();
    if (!trimmed) return;
    const node = index % 2 ? block(trimmed, "code") : el("p", "", trimmed);
    node.dir = index % 2 ? "ltr" : "auto";
    element.append(node);
  });
  return element;
}

/** @param {Picture} picture */
export function image({ media_type, base64 }) {
  const element = el("img", "picture");
  element.alt = `A picture (${media_type})`;
  element.src = `data:${media_type};base64,${base64}`;
  return element;
}

/** @param {string} label @param {...Node} content */
export function section(label, ...content) {
  return el("section", "", el("h3", "", label), ...content);
}
