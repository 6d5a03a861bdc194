// Describes elements. A string always becomes a text node, so nothing here can make markup.

import { h, isValidElement } from "../vendor/preact.js";

/** @import { Child } from "../vendor/preact.js" */

/**
 * @typedef {{
 *   onClick?: (event: MouseEvent) => void,
 *   onKeyDown?: (event: KeyboardEvent) => void,
 *   onInput?: (event: { currentTarget: HTMLInputElement }) => void,
 *   onChange?: (event: { currentTarget: HTMLInputElement }) => void,
 *   onSubmit?: (event: SubmitEvent & { currentTarget: HTMLFormElement }) => void,
 *   onPaste?: (event: ClipboardEvent) => void,
 *   onDragOver?: (event: DragEvent) => void,
 *   onDrop?: (event: DragEvent) => void,
 *   [name: string]: unknown,
 * }} Props
 */

/**
 * @param {string} selector A tag and its classes, as in `p.quiet.small`.
 * @param {Props | Child} [first] Its properties, or else its first child.
 * @param {...Child} rest
 */
export function el(selector, first, ...rest) {
  const [tag = "div", ...classes] = selector.split(".");
  const hasProps =
    !!first && typeof first === "object" && !Array.isArray(first) && !isValidElement(first);
  const props = { class: classes.join(" ").trim() || undefined, ...(hasProps ? first : {}) };
  return hasProps ? h(tag, props, ...rest) : h(tag, props, /** @type {Child} */ (first), ...rest);
}

/**
 * @param {string} classes
 * @param {Child} label
 * @param {(click: MouseEvent) => void} onClick
 * @param {Props} [props]
 */
export function button(classes, label, onClick, props) {
  return el(`button.${classes}`, { type: "button", onClick, ...props }, label);
}

/** The strokes of each icon, on a grid of 24. */
const ICONS = {
  attach:
    "M20 11.5l-8 8a5 5 0 0 1-7-7l8.5-8.5a3.3 3.3 0 0 1 4.7 4.7L10 17a1.7 1.7 0 0 1-2.4-2.4L15 7",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  fork: "M7 3v18M17 3v4c0 5-10 3-10 9",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v5M12 8v.01",
  list: "M4 7h16M4 12h16M4 17h16",
  open: "M9 6l6 6-6 6",
  plus: "M12 5v14M5 12h14",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return el(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": "true" },
    el("path", { d: ICONS[name] }),
  );
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => void} action
 * @param {Props} [props]
 */
export function iconButton(name, label, action, props) {
  return button(`plain.square.${name}`, icon(name), action, {
    "aria-label": label,
    title: label,
    ...props,
  });
}

/** Says what went wrong, if anything did. @param {string} text */
export function problem(text) {
  return !!text && el("p.problem", { role: "alert" }, text);
}

/** Tells whether the keyboard is on the screen, where it should not come up unasked. */
export function isTouch() {
  return matchMedia("(pointer: coarse)").matches;
}
