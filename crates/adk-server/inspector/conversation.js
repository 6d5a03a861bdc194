// One session: it follows the log, starts runs, and keeps its part of the page up to date.

import { Answers } from "./answers.js";
import { Refusal, explain, pathOf, request, stream } from "./api.js";
import { button, el } from "./dom.js";
import { timeline } from "./timeline.js";
import { Turns } from "./turns.js";

/** @import { Entry, Frame, Key, Summary, Turn } from "./types.js" */

/** How many more turns are drawn at a time. */
const PAGE = 30;

/**
 * What to tell the reader when a run has been sent a signal that it acts on later.
 * @type {Record<string, string>}
 */
const HINTS = {
  steer: "The clarification will apply after this step.",
  cancel: "The run will end once its tool has finished.",
  approve: "The call will run after those in progress.",
  deny: "The call will be refused after those in progress.",
};

const pause = () => new Promise((resolve) => setTimeout(resolve, 1500));

export class Conversation {
  turns = new Turns();
  running = false;
  exists = false;
  /** What went wrong last, for the reader. */
  notice = "";
  hint = "";
  /** @type {Map<string, boolean>} */
  opened = new Map();
  element = el("div", "");
  #draft = el("div", "reply draft");
  /** @type {Map<Turn, HTMLElement>} */
  #drawn = new Map();
  #shown = PAGE;
  #following = new AbortController();
  #changed;
  #answers;

  /** @param {Key} key @param {() => void} changed Asks for the page to be drawn again. */
  constructor(key, changed) {
    this.key = key;
    this.path = pathOf(key);
    this.#changed = changed;
    this.#answers = new Answers(changed);
  }

  /** Follows the log until `unfollow`, through restarts of the server. */
  async follow() {
    this.unfollow();
    const { signal } = (this.#following = new AbortController());
    while (!signal.aborted) {
      try {
        await this.#catchUp();
        if (!this.running) this.#draft.replaceChildren();
        const path = `${this.path}/events?after=${this.turns.position}`;
        for await (const frame of stream(path, { signal })) {
          // A run of this page's own has its own stream, and a detached one has only this.
          if (!this.running && frame.type !== "error") this.#receive(frame);
          else if ("seq" in frame) this.#apply(frame);
        }
      } catch (error) {
        if (error instanceof Refusal && error.status === 404 && this.exists) this.#forget();
      }
      await pause();
    }
  }

  unfollow() {
    this.#following.abort();
  }

  /**
   * Starts a turn, or steers the one that is running. Resolves to whether the text was taken.
   * @param {string} text
   */
  say(text) {
    return this.running ? this.signal("steer", { text }) : this.#run("turns", { text }, "steer");
  }

  /** @param {string} route @param {object} body */
  act = (route, body) => {
    this.#answers.rest();
    void (this.running ? this.signal(route, body) : this.#run(route, body));
  };

  /**
   * Takes from the server what the log cannot tell: which calls have no run that it knows of.
   * @param {Summary} summary
   */
  learn({ events, in_doubt }) {
    for (const [id, call] of this.turns.calls) {
      if (call.receipt || call.suspended || !call.started || call.started.seq > events) continue;
      const cutOff = in_doubt.includes(id);
      if (cutOff === call.cutOff) continue;
      call.cutOff = cutOff;
      this.#drawn.delete(call.turn);
      this.#changed();
    }
  }

  /** @param {string} route @param {object} body */
  async signal(route, body) {
    this.hint = HINTS[route] ?? "";
    const sent = request(`${this.path}/${route}`, { body });
    this.notice = await sent.then(() => "", explain);
    if (this.notice) this.hint = "";
    this.#changed();
    return !this.notice;
  }

  /**
   * Resolves as soon as the run has begun, or has been refused.
   * @param {string} route @param {object} body
   * @param {string} [ifBusy] The route that takes the same body if the session has a run.
   * @returns {Promise<boolean>}
   */
  #run(route, body, ifBusy) {
    const read = async (/** @type {(taken: boolean) => void} */ begun) => {
      let first = true;
      for await (const frame of stream(`${this.path}/${route}`, { body })) {
        if (first) {
          begun(true);
          // The follower may not have read all that came before this run.
          if ("seq" in frame && frame.seq > this.turns.position + 1) await this.#catchUp();
          first = false;
        }
        this.#receive(frame);
      }
    };
    return new Promise((resolve) => {
      this.notice = "";
      this.#setRunning(true);
      read(resolve)
        .catch((error) => {
          const busy = error instanceof Refusal && error.status === 409;
          if (busy && ifBusy) return resolve(this.signal(ifBusy, body));
          this.notice = explain(error);
        })
        .finally(() => {
          resolve(false);
          this.#setRunning(false);
        });
    });
  }

  /** @param {Frame} frame */
  #receive(frame) {
    if (frame.type === "delta") {
      const { text, reasoning, call } = frame.delta;
      const kind = text !== undefined && !frame.branch ? "text" : "aside";
      const last = this.#draft.lastElementChild;
      const paragraph = last?.className === kind ? last : this.#draft.appendChild(el("p", kind));
      paragraph.append(text ?? reasoning ?? call ?? "");
    } else if (frame.type === "error") {
      if (this.turns.all.at(-1)?.ended?.status !== "failed") this.notice = frame.detail;
    } else {
      this.#draft.replaceChildren();
      if ("seq" in frame) this.#apply(frame);
    }
    this.#changed();
  }

  async #catchUp() {
    /** @type {Entry[]} */
    const events = await request(`${this.path}/events?after=${this.turns.position}`);
    this.exists = true;
    for (const event of events) this.#apply(event);
    this.#changed();
  }

  /** @param {Entry} event */
  #apply(event) {
    const before = this.turns.all.at(-1);
    const turn = this.turns.apply(event);
    if (turn && ["steered", "decided", "ended"].includes(event.type)) this.hint = "";
    for (const stale of turn ? [turn, before] : []) if (stale) this.#drawn.delete(stale);
    this.exists = true;
    this.#changed();
  }

  #forget() {
    this.turns = new Turns();
    this.exists = false;
    this.#drawn.clear();
    this.#changed();
  }

  /** @param {boolean} running */
  #setRunning(running) {
    this.running = running;
    this.#draft.replaceChildren();
    this.#drawn.clear();
    this.#changed();
  }

  /** Draws every turn, with each question in its place. */
  reveal() {
    this.#shown = Infinity;
    for (const key of this.opened.keys()) if (key.startsWith("question")) this.opened.delete(key);
    this.#drawn.clear();
    this.#answers.rest();
    this.draw();
  }

  /** Draws the turns that have changed. The others keep their selection and their focus. */
  draw() {
    const { all } = this.turns;
    /** @type {HTMLElement[]} */
    const nodes = all.slice(-this.#shown).map((turn) => {
      const node = this.#drawn.get(turn) ?? timeline(turn, turn === all.at(-1), this, this.#draft);
      this.#drawn.set(turn, node);
      return node;
    });
    if (all.length > this.#shown) nodes.unshift(this.#earlier);
    if (all.length === 0) nodes.push(this.#welcome());
    const kept = new Set(/** @type {Element[]} */ (nodes));
    for (const child of [...this.element.children]) if (!kept.has(child)) child.remove();
    nodes.forEach((node, index) => {
      const there = this.element.children[index] ?? null;
      if (there !== node) this.element.insertBefore(node, there);
    });
    this.#answers.draw(this.element, this.turns.questions(), this.running);
  }

  #earlier = button("Show earlier turns", "earlier", () => {
    this.#shown += PAGE;
    this.#changed();
  });

  #welcome() {
    const hint = "Each model step and tool call appears here, with its time, tokens and receipt.";
    return el("div", "welcome", el("h2", "", `Talk to ${this.key.app}`), el("p", "quiet", hint));
  }
}
