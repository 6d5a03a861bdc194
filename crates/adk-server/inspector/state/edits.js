// Finds the edits among a call's arguments, and the lines that each one changes.

import { isObject } from "./json.js";

/** @typedef {{ sign: " " | "-" | "+", text: string }} Line */

/** Two texts, of which one is to replace the other. */
export class Edit {
  /** @param {string} before @param {string} after */
  constructor(before, after) {
    this.before = before;
    this.after = after;
  }

  /**
   * Returns every line of both texts. They are matched from either end, so all that lies between
   * the first change and the last counts as changed.
   * @returns {Line[]}
   */
  lines() {
    const [old = [], next = []] = [this.before, this.after].map((it) => (it ? it.split("\n") : []));
    const most = Math.min(old.length, next.length);
    let [start, end] = [0, 0];
    while (start < most && old[start] === next[start]) start++;
    while (start + end < most && old.at(-1 - end) === next.at(-1 - end)) end++;
    /** @param {Line["sign"]} sign @param {string[]} texts */
    const signed = (sign, texts) => texts.map((text) => ({ sign, text }));
    return [
      ...signed(" ", old.slice(0, start)),
      ...signed("-", old.slice(start, old.length - end)),
      ...signed("+", next.slice(start, next.length - end)),
      ...signed(" ", old.slice(old.length - end)),
    ];
  }
}

/**
 * Tools name the halves of an edit `oldText` and `newText`, `old_str` and `new_str`, and so on.
 * @param {string} name
 */
function otherHalf(name) {
  if (["search", "find"].includes(name)) return "replace";
  return name.startsWith("old") ? `new${name.slice(3)}` : undefined;
}

/**
 * Lists the fields of a value, with the halves of each edit as one. Whatever holds an edit is taken
 * apart, into fields with names such as `edits[0].path`.
 * @param {unknown} value @param {string} [path]
 * @returns {[string, unknown][]}
 */
export function fieldsWithEdits(value, path = "") {
  /** @type {[string, unknown][]} */
  const parts = [];
  if (Array.isArray(value)) {
    parts.push(...value.flatMap((item, index) => fieldsWithEdits(item, `${path}[${index}]`)));
  } else if (isObject(value)) {
    const isEdit = (/** @type {string} */ name) => {
      const other = otherHalf(name);
      return !!other && typeof value[name] === "string" && typeof value[other] === "string";
    };
    const newHalves = new Set(Object.keys(value).filter(isEdit).map(otherHalf));
    for (const [name, field] of Object.entries(value)) {
      const [place, other = ""] = [path ? `${path}.${name}` : name, otherHalf(name)];
      if (isEdit(name)) {
        parts.push([`${place} → ${other}`, new Edit(String(field), String(value[other]))]);
      } else if (!newHalves.has(name)) {
        parts.push(...fieldsWithEdits(field, place || '""'));
      }
    }
  }
  return !path || parts.some(([, part]) => part instanceof Edit) ? parts : [[path, value]];
}
