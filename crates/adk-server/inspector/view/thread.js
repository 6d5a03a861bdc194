// The turns of a session, and the reader's place among them.

import { changed } from "../state/changes.js";
import { Component, h } from "../vendor/preact.js";
import { rest } from "./answers.js";
import { button, el, iconButton } from "./dom.js";
import { turnView } from "./turn.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Workspace } from "../state/workspace.js" */

/** How many turns are drawn at first, and how many more at a time. */
const PAGE = 30;
/** The room above a question that is kept in view, for its row and the words that led to it. */
const LEAD_PX = 120;
const QUESTION = ".question:not(.paused)";

/** The thread on screen. @type {Thread | undefined} */
let current;

/** @typedef {{ session: Conversation, workspace: Workspace }} ThreadProps */

/** @extends {Component<ThreadProps>} */
class Thread extends Component {
  /** @type {{ current: HTMLElement | null }} */
  scroller = { current: null };
  /** The number of the first turn that is drawn. */
  first = Math.max(0, this.props.session.log.turns.length - PAGE);
  /** Whether the end stays in view as the thread grows. */
  isPinned = true;
  /** Whether the reader has just opened something, and is looking at that. */
  isOpening = false;
  /** The question at which following the end has stopped. @type {HTMLElement | undefined} */
  heldAt;
  reveals = 0;
  top = 0;
  /** What to do once the next drawing is on the page. @type {(() => void) | undefined} */
  next;
  resizes = new ResizeObserver(() => this.#resized());

  componentDidMount() {
    current = this;
    const scroller = this.scroller.current;
    for (const node of [scroller, scroller?.firstElementChild]) {
      if (node) this.resizes.observe(node);
    }
    this.componentDidUpdate();
  }

  componentDidUpdate() {
    const { next } = this;
    this.next = undefined;
    next?.();
    if (this.heldAt && !this.#firstQuestion()) this.toEnd();
  }

  componentWillUnmount() {
    this.resizes.disconnect();
  }

  #resized() {
    const scroller = this.scroller.current;
    if (scroller && this.isOpening) this.#pin(isAtEnd(scroller));
    else if (scroller && this.isPinned) this.#follow(scroller);
    this.isOpening = false;
    this.top = scroller?.scrollTop ?? 0;
  }

  /**
   * Goes to the end, but not past the start of a question that has yet to be read.
   * @param {HTMLElement} scroller
   */
  #follow(scroller) {
    scroller.scrollTop = scroller.scrollHeight;
    const first = this.#firstQuestion();
    if (!first || first === this.heldAt) return;
    const hidden = scroller.getBoundingClientRect().top - first.getBoundingClientRect().top;
    if (hidden <= 0) return;
    scroller.scrollTop -= hidden + LEAD_PX;
    this.heldAt = first;
    this.#pin(false);
  }

  #firstQuestion() {
    return this.#find(`.turn:last-child ${QUESTION}`);
  }

  /** Only scrolling up lets go of the end, since the thread may have grown since it was reached. */
  scrolled = () => {
    const scroller = this.scroller.current;
    if (!scroller) return;
    this.#pin(isAtEnd(scroller) || (this.isPinned && scroller.scrollTop >= this.top));
    this.top = scroller.scrollTop;
  };

  /** @param {boolean} isPinned */
  #pin(isPinned) {
    if (isPinned !== this.isPinned) changed();
    this.isPinned = isPinned;
  }

  toEnd = () => {
    [this.isOpening, this.heldAt] = [false, this.#firstQuestion()];
    this.#pin(true);
    this.#resized();
  };

  /** @param {string} selector */
  #find(selector) {
    const found = this.scroller.current?.querySelector(selector);
    return found instanceof HTMLElement ? found : undefined;
  }

  showEarlier = () => {
    const anchor = this.#find(".turn");
    const before = anchor?.getBoundingClientRect().top ?? 0;
    this.first = Math.max(0, this.first - PAGE);
    this.isPinned = false;
    this.next = () => {
      this.scroller.current?.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - before);
      // The button is now far above, and the keyboard should go on from where the reader is.
      const above = anchor?.previousElementSibling?.querySelector(".ending");
      if (above instanceof HTMLElement) above.focus({ preventScroll: true });
    };
    changed();
  };

  /** Opens whatever holds a question, and goes to the first. */
  reveal() {
    const turns = this.props.session.log.questions().map(({ turn }) => turn.number);
    this.first = Math.min(this.first, ...turns);
    this.reveals++;
    this.isPinned = false;
    this.next = () => {
      const panel = this.#find(QUESTION);
      panel?.scrollIntoView({ block: "center" });
      panel?.closest(".row")?.querySelector("button")?.focus({ preventScroll: true });
    };
    rest();
    changed();
  }

  /** Goes to the message that a search has found. @param {number} seq */
  #goTo(seq) {
    const { number = 0 } =
      this.props.session.log.turns.findLast(({ input }) => (input?.seq ?? 0) <= seq) ?? {};
    this.first = Math.min(this.first, number);
    this.isPinned = false;
    this.next = () => {
      const found = this.#find(`[data-seq="${seq}"]`) ?? this.#find(`[data-turn="${number}"]`);
      found?.scrollIntoView({ block: "center" });
      const glow = {
        background: "var(--found)",
        boxShadow: "0 0 0 6px var(--found)",
        borderRadius: "6px",
      };
      found?.animate(
        [
          { ...glow, offset: 0 },
          { ...glow, offset: 0.6 },
        ],
        3000,
      );
    };
  }

  render() {
    const { session, workspace } = this.props;
    if (workspace.at > 0 && workspace.at <= session.log.position) {
      this.#goTo(workspace.at);
      workspace.at = 0;
    }
    const start = this.first > 1 ? this.first : 0;
    const turns = session.log.turns
      .slice(start)
      .filter((turn) => turn.input || turn.after.length > 0);
    /** @param {MouseEvent} click */
    const onClick = ({ target }) => {
      this.isOpening = target instanceof Element && target.closest("[aria-expanded]") !== null;
    };
    return el(
      "div.thread",
      el(
        "div.scroll",
        {
          id: "scroll",
          ref: this.scroller,
          tabindex: 0,
          "aria-label": "Turns",
          role: "region",
          onScroll: this.scrolled,
          onClick,
        },
        el(
          "div.column",
          start > 0 && button("earlier", "Show earlier turns", this.showEarlier),
          turns.map((turn) => turnView({ turn, session, workspace, reveals: this.reveals })),
        ),
      ),
      !this.isPinned && iconButton("down", "Go to the end", this.toEnd),
    );
  }
}

/** @param {HTMLElement} scroller */
function isAtEnd({ scrollHeight, scrollTop, clientHeight }) {
  return scrollHeight - scrollTop - clientHeight < 24;
}

export function revealQuestions() {
  current?.reveal();
}

export function scrollToEnd() {
  current?.toEnd();
}

/** @param {Conversation} session @param {Workspace} workspace */
export function thread(session, workspace) {
  return h(Thread, {
    key: `${session.path} ${session.log.turns[1]?.input?.time_ms}`,
    session,
    workspace,
  });
}
