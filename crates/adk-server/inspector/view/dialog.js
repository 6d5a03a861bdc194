// The one dialog, which shows something or asks for a choice.

import { changed } from "../state/changes.js";
import { Component, h } from "../vendor/preact.js";
import { button, el, iconButton } from "./dom.js";

/** @import { Child } from "../vendor/preact.js" */

/**
 * @type {{ title: string, classes: string, content: () => Child, closed?: () => void } | undefined}
 */
let current;

/** @param {string} title @param {string} classes @param {() => Child} content */
export function show(title, classes, content) {
  close();
  current = { title, classes, content };
}

export function close() {
  current?.closed?.();
  current = undefined;
  changed();
}

/**
 * Resolves to the name of a choice, or to nothing if the dialog is closed. The last choice is the
 * usual one, and has the focus.
 * @param {string} title @param {Child} text
 * @param {Record<string, string>} choices Their labels by their names.
 * @returns {Promise<string | undefined>}
 */
export function choose(title, text, choices) {
  return new Promise((resolve) => {
    const buttons = Object.entries(choices).map(([name, label], index, all) => {
      const isUsual = index === all.length - 1;
      const pick = () => {
        resolve(name);
        close();
      };
      return button(`${name}.${isUsual ? "primary" : ""}`, label, pick, {
        autofocus: isUsual,
        // The key that opened the dialog may still be down.
        onKeyDown: (event) => event.repeat && event.preventDefault(),
      });
    });
    close();
    const content = () => [el("p", text), el("div.choices", buttons)];
    current = { title, classes: "choice", content, closed: () => resolve(undefined) };
  });
}

/** @typedef {{ shown: typeof current }} DialogProps */

/** @extends {Component<DialogProps>} */
class Dialog extends Component {
  /** @type {{ current: HTMLDialogElement | null }} */
  element = { current: null };

  /** @param {DialogProps} before */
  componentDidUpdate(before) {
    if (before.shown === this.props.shown) return;
    this.element.current?.close();
    if (this.props.shown) this.element.current?.showModal();
  }

  render() {
    const { shown } = this.props;
    return el(
      `dialog.${shown?.classes ?? ""}`,
      {
        ref: this.element,
        "aria-label": shown?.title,
        "data-home": ".close",
        onClose: () => this.element.current?.open || this.props.shown !== current || close(),
        onClick: ({ target }) => target === this.element.current && close(),
      },
      shown && el("header", el("h2", shown.title), iconButton("close", "Close", close)),
      shown && el("div.content", { key: shown.title }, shown.content()),
    );
  }
}

export function dialog() {
  return h(Dialog, { shown: current });
}
