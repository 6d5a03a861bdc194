// Keeps one session's log up to date, and knows whether a run has it.

import { pathOf, request, statusOf, stream } from "./api.js";
import { changed, changedSoon } from "./changes.js";
import { Log } from "./log.js";
import { explain } from "./wording.js";

/** @import { Entry, Frame, Key, Queued, Summary } from "../types.js" */

const RETRY_MS = 1500;

export class Follower {
  log = new Log();
  /** @type {"loading" | "new" | "found" | "missing" | "forbidden"} */
  presence;
  /** Why the log cannot be read just now. */
  trouble = "";
  /** @type {Queued[]} */
  queue = [];
  /** The start of a run of which the server has said that no process has it. */
  #absentRun = 0;
  /** @type {AbortController | undefined} */
  #following;
  #isWatched = false;

  /** @param {Key} key @param {boolean} isNew Whether its first message is yet to make it. */
  constructor(key, isNew) {
    this.key = key;
    this.presence = isNew ? "new" : "loading";
  }

  get path() {
    return pathOf(this.key);
  }

  /** A turn without an ending is running, until the server says that no process has it. */
  get activity() {
    const { latest, runBegan } = this.log;
    if (!latest.input || latest.ended) return "idle";
    return this.#absentRun === runBegan ? "interrupted" : "running";
  }

  get isBusy() {
    return this.activity === "running";
  }

  /**
   * A browser opens only six connections to a server, so only the session on screen has a stream.
   * @param {boolean} isWatched
   */
  watch(isWatched) {
    this.#isWatched = isWatched;
    this.#following?.abort();
    if (isWatched && this.presence !== "new") void this.#follow();
  }

  /**
   * Reads what a request has just brought about. The stream of an idle session is up to a second
   * late.
   */
  async catchUp() {
    // To read past a stream would put its pieces of text behind their reply.
    if (this.isBusy && this.#isWatched) return this.check().catch(() => {});
    this.#following?.abort();
    await this.read();
    this.watch(this.#isWatched);
  }

  /** Reads all that is new, once. @param {AbortSignal} [signal] */
  async read(signal) {
    try {
      const { last } = this.log;
      /** @type {Entry[]} */
      let events = await request(`${this.path}/events?after=${(last?.seq ?? 1) - 1}`, { signal });
      // If the last event is not there again, another session has taken this one's name.
      if (last && events[0]?.time_ms !== last.time_ms) {
        events = await request(`${this.path}/events`, { signal });
        this.log = new Log();
      }
      for (const event of events) this.#apply(event);
      await this.check();
      [this.presence, this.trouble] = ["found", ""];
    } catch (error) {
      if (!signal?.aborted) this.#fail(error);
    }
    changed();
  }

  /** Asks for what the log does not have: who runs the turn, and what is queued. */
  async check() {
    const [summary, queue] = await Promise.all([
      this.activity === "idle" ? undefined : request(`${this.path}/summary`),
      request(`${this.path}/queue`),
    ]);
    this.queue = queue;
    if (summary) this.#learn(summary);
    changed();
  }

  /** @param {Summary} summary */
  #learn({ status, events, in_doubt, runs_elsewhere }) {
    const { runBegan, calls } = this.log;
    if (events < runBegan) return;
    this.#absentRun = status === "unfinished" && !runs_elsewhere ? runBegan : 0;
    for (const [id, call] of calls) {
      if (call.receipt || !call.started || call.started.seq > events) continue;
      call.cutOff = this.activity === "interrupted" && in_doubt.includes(id);
    }
  }

  async #follow() {
    const { signal } = (this.#following = new AbortController());
    while (!signal.aborted) {
      await this.read(signal);
      if (this.presence === "found" && !signal.aborted) {
        this.log.expectReplay();
        const frames = stream(`${this.path}/events?after=${this.log.position}`, signal);
        // If the stream breaks, the next read says what is wrong.
        await this.#take(frames).catch(() => {});
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @param {AsyncGenerator<Frame>} frames */
  async #take(frames) {
    for await (const frame of frames) {
      if (frame.type === "delta") this.log.write(frame.branch, frame.delta);
      else if (frame.type === "retracted") this.log.retract(frame.branch);
      else if (frame.type === "progress") {
        Object.assign(this.log.calls.get(frame.call) ?? {}, { progress: frame.text });
      } else if (frame.type === "error" && frame.status === 404) this.#forget("missing");
      else if ("seq" in frame) this.#apply(frame);
      else this.heard(frame);
      changedSoon();
    }
  }

  /** @param {Entry} event */
  #apply(event) {
    if (!this.log.apply(event)) return;
    if (event.type === "claimed") this.#absentRun = 0;
    if (event.type === "input") this.queue = this.queue.filter(({ key }) => key !== event.key);
    this.heard(event);
  }

  /**
   * Gets each new event, and each frame that is nothing to the log.
   * @type {(frame: Frame) => void}
   */
  heard = () => {};

  /** @param {unknown} error */
  #fail(error) {
    const status = statusOf(error);
    if (status === 404) this.#forget("missing");
    else if (status === 403) this.#forget("forbidden");
    else this.trouble = status === 0 ? "" : explain(error);
  }

  /** @param {"missing" | "forbidden"} presence */
  #forget(presence) {
    [this.log, this.queue, this.trouble] = [new Log(), [], ""];
    if (this.presence !== "new") this.presence = presence;
  }
}
