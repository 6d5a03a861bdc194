// Keeps a click or a key that was meant for one question from answering the next.

import { button } from "./dom.js";

/** @import { Child } from "../vendor/preact.js" */

/** Longer than the gap in a double-click, and shorter than it takes to read a call. */
const REST_MS = 700;

let timer = 0;

/** A button that is `disabled` would lose the focus. @param {Element | null} element */
function mark(element) {
  element?.setAttribute("aria-disabled", `${timer !== 0}`);
}

/** Turns off all answers for a moment: after one is given, and whenever the questions change. */
export function rest() {
  clearTimeout(timer);
  timer = setTimeout(() => {
    timer = 0;
    document.querySelectorAll(".answer").forEach(mark);
  }, REST_MS);
  document.querySelectorAll(".answer").forEach(mark);
}

/** Gives an answer, unless answers rest. @param {() => unknown} action */
export function give(action) {
  if (timer !== 0) return;
  rest();
  action();
}

/**
 * Makes a button that takes no later click of a double-click, and no repeat of a held key.
 * @param {string} classes @param {Child} label @param {() => unknown} action
 */
export function answer(classes, label, action) {
  return button(`answer.${classes}`, label, ({ detail }) => detail > 1 || give(action), {
    ref: mark,
    onKeyDown: (event) => {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    },
  });
}
