// One line of the timeline, which may open to show more.

import { Component, h } from "../vendor/preact.js";
import { button, el, icon } from "./dom.js";

/** @import { Child } from "../vendor/preact.js" */

/**
 * @typedef {object} Props
 * @property {string} classes
 * @property {Child} head
 * @property {() => Child} [body] What opening it shows.
 * @property {Child} [below] What it always shows.
 * @property {string} [opensFor] Each new reason opens it. Only the reader closes it again.
 */

/** @extends {Component<Props>} */
class Row extends Component {
  isOpen = false;
  /** @type {string | undefined} */
  openedFor;

  toggle = () => {
    this.isOpen = !this.isOpen;
    this.forceUpdate();
  };

  render() {
    const { classes, head, body, below, opensFor } = this.props;
    if (opensFor && opensFor !== this.openedFor) [this.isOpen, this.openedFor] = [true, opensFor];
    return el(
      `div.row.${classes}`,
      { "data-home": ".head" },
      body
        ? button("head", [head, icon("open")], this.toggle, { "aria-expanded": this.isOpen })
        : el("div.head", head),
      this.isOpen && body && el("div.body", body()),
      below,
    );
  }
}

/** @param {string} key @param {Props} props */
export function row(key, props) {
  return h(Row, { key, ...props });
}
