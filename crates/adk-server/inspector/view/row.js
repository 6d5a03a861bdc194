// One line of the timeline, which may open to show more.

import { elapsed } from "../state/time.js";
import { Component, h } from "../vendor/preact.js";
import { button, el, icon } from "./dom.js";
import { duration } from "./format.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Turn } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/**
 * What every row of a turn is drawn with.
 * @typedef {object} Scene
 * @property {Conversation} session
 * @property {Turn} turn
 * @property {boolean} isLive Whether a run has the turn.
 * @property {number} now The time up to which its bars reach.
 * @property {number} reveals How often the reader has asked to be shown the questions.
 */

/**
 * @typedef {object} Props
 * @property {string} classes
 * @property {Child} head
 * @property {() => Child} [body] What opening it shows.
 * @property {() => Child} [instead] What it shows while it is closed.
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
    const { classes, head, body, instead, below, opensFor } = this.props;
    if (opensFor && opensFor !== this.openedFor) [this.isOpen, this.openedFor] = [true, opensFor];
    return el(
      `div.row.${classes}`,
      { "data-home": ".head" },
      body
        ? button("head", [head, icon("open")], this.toggle, { "aria-expanded": this.isOpen })
        : el("div.head", head),
      this.isOpen && body ? el("div.body", body()) : instead?.(),
      below,
    );
  }
}

/** @param {string} key @param {Props} props */
export function row(key, props) {
  return h(Row, { key, ...props });
}

/**
 * Draws where a step lies within its turn, and says how long it took.
 * @param {Scene} scene @param {number} from @param {number} to
 */
export function timing({ turn, isLive, now }, from, to) {
  const [start = 0, end = 0, total = 0] = [from, to, now].map((time) =>
    elapsed(turn, time, isLive),
  );
  const share = (/** @type {number} */ ms) => `${(100 * ms) / (total || 1)}%`;
  const style = { left: `min(${share(start)}, 100% - 3px)`, width: share(end - start) };
  return [
    el("span.track", el("i", { style })),
    el("span.time", end > start ? duration(end - start) : ""),
  ];
}
