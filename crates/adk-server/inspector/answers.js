// Keeps a click or a key that was meant for one question from answering the next.

import { button } from "./dom.js";

/** @import { Call } from "./types.js" */

/** Longer than the gap in a double-click, and shorter than it takes to read a call. */
const REST_MS = 700;

/**
 * Makes a button that takes no later click of a double-click, and no repeat of a held key.
 * @param {string} label @param {string} classes @param {() => void} action
 */
export function answer(label, classes, action) {
  const element = button(label, `answer ${classes}`, ({ detail }) => detail > 1 || action());
  element.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  return element;
}

/** Disables all answers for a moment after one is given, and whenever the questions change. */
export class Answers {
  #asked = "";
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #resting;
  #changed;

  /** @param {() => void} changed Asks for the page to be drawn again. */
  constructor(changed) {
    this.#changed = changed;
  }

  rest() {
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#resting = undefined;
      this.#changed();
    }, REST_MS);
    this.#changed();
  }

  /**
   * Enables or disables the answers that have just been drawn. Nothing is settled during a run.
   * @param {HTMLElement} page @param {Call[]} questions @param {boolean} running
   */
  draw(page, questions, running) {
    const asked = JSON.stringify(questions.map(({ call, question }) => [call.id, question?.seq]));
    if (asked !== this.#asked) this.rest();
    this.#asked = asked;
    for (const element of page.querySelectorAll(".answer")) {
      const early = this.#resting !== undefined || (running && element.matches(".settle"));
      element.toggleAttribute("disabled", early);
    }
  }
}
