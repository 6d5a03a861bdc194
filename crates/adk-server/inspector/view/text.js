// Shows code and data that users, models and tools wrote. It is coloured, and never interpreted.

import { Edit, fieldsWithEdits } from "../state/edits.js";
import { isObject } from "../state/json.js";
import { Component, h } from "../vendor/preact.js";
import { button, el, iconButton } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "../vendor/preact.js" */

/**
 * Longer text is cut until the reader asks for all of it. What is up for approval gets more room.
 */
const SHORT = { lines: 14, chars: 2000 };
export const WHOLE = { lines: Infinity, chars: 20_000 };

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

/** Colours Python and JSON. @param {string} text */
function coloured(text) {
  /** @type {Child[]} */
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(TOKENS)) {
    const [kind = ""] = Object.entries(match.groups ?? {}).find(([, found]) => found) ?? [];
    pieces.push(text.slice(end, match.index), el(`span.${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)];
}

/**
 * @typedef {{ text: string, style: "code" | "plain" | "error" | "words", room: typeof SHORT }} BlockProps
 */

/** @extends {Component<BlockProps>} */
class Block extends Component {
  isWhole = false;

  /** @param {BlockProps} next */
  shouldComponentUpdate({ text, style, room }) {
    return text !== this.props.text || style !== this.props.style || room !== this.props.room;
  }

  render() {
    const { text, style, room } = this.props;
    const whole = text.trimEnd();
    const start = whole.slice(0, room.chars).split("\n").slice(0, room.lines).join("\n");
    // A button that hides less than it takes up is no help.
    const isLong = whole.length - start.length > 200;
    const part = isLong && !this.isWhole ? start : whole;
    const shown = style === "words" ? part : revealed(part);
    const toggle = () => {
      this.isWhole = !this.isWhole;
      this.forceUpdate();
    };
    const label = this.isWhole
      ? "Show less"
      : `Show ${count(whole.length - start.length, "more character")}`;
    const isColoured = style === "code" && shown.length <= WHOLE.chars;
    return el(
      `div.block.${style}`,
      style === "words"
        ? el("p", { dir: "auto" }, shown)
        : el("pre", isColoured ? coloured(shown) : shown),
      style !== "words" && copyButton(text),
      isLong && button("link.more", label, toggle, { "aria-expanded": this.isWhole }),
    );
  }
}

/** @param {string} text @param {BlockProps["style"]} style */
export function block(text, style, room = SHORT) {
  return h(Block, { text, style, room });
}

/** @param {unknown} value */
export function data(value, room = SHORT) {
  if (typeof value === "string") return block(value, "plain", room);
  const line = JSON.stringify(value ?? null, null, 1).replace(/\n */g, " ");
  return block(line.length <= 80 ? line : JSON.stringify(value, null, 2), "code", room);
}

/** Lists an object by its fields, so that text reads as it would be used. @param {unknown} value */
export function fields(value, room = SHORT) {
  if (!isObject(value)) return data(value, room);
  // A diff cannot be cut as a block can.
  const isSmall = JSON.stringify(value).length <= WHOLE.chars;
  const rows = (isSmall ? fieldsWithEdits(value) : Object.entries(value)).map(([name, field]) => {
    if (field instanceof Edit) return diff(name, field);
    // Quotes show where a text begins and ends, if that would not be plain.
    const isPlain = typeof field === "string" && /^\S/.test(field) && !/[^\S\n]$/.test(field);
    const json = () =>
      typeof field === "string" ? block(JSON.stringify(field), "code", room) : data(field, room);
    if (name === "code" && typeof field === "string") {
      return el("div.field.source", el("div.value", block(field, "code", room)));
    }
    return section(revealed(name), isPlain ? block(field, "plain", room) : json());
  });
  return rows.length > 0 && el("div.fields", rows);
}

/** @param {string} name @param {Edit} edit */
function diff(name, edit) {
  const tags = { " ": "span", "-": "del", "+": "ins" };
  const lines = edit.lines().map(({ sign, text }) => el(tags[sign], `${sign} ${revealed(text)}`));
  return el("div.diff", el("span.label", revealed(name)), el("pre", lines));
}

/** @param {string} label @param {...Child} content */
export function section(label, ...content) {
  return el("div.field", el("span.label", label), el("div.value", ...content));
}

/** @typedef {{ text: string }} CopyProps */

/** @extends {Component<CopyProps>} */
class Copy extends Component {
  /** @type {"copy" | "check" | "close"} */
  sign = "copy";

  copy = async () => {
    const copied = navigator.clipboard.writeText(this.props.text);
    this.sign = await copied.then(
      () => /** @type {const} */ ("check"),
      () => /** @type {const} */ ("close"),
    );
    this.forceUpdate();
    setTimeout(() => {
      this.sign = "copy";
      this.forceUpdate();
    }, 1500);
  };

  render() {
    const label = { copy: "Copy", check: "Copied", close: "The browser did not allow copying" }[
      this.sign
    ];
    return el("span.copier", iconButton(this.sign, label, this.copy));
  }
}

/** A page without TLS has a clipboard only on loopback. @param {string} text */
export function copyButton(text) {
  return isSecureContext && h(Copy, { text });
}
