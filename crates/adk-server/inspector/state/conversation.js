// What a person does to one session. Every run is detached, so none depends on this page.

import { addressOf } from "./address.js";
import { bytes, isOffline, pathOfFile, randomId, request, statusOf } from "./api.js";
import { changed } from "./changes.js";
import { Draft } from "./draft.js";
import { Follower } from "./follower.js";
import { explain, sentence } from "./wording.js";

/** @import { Frame, Key, Turn } from "../types.js" */

/** The place of the problems of a message. Others are named by a call's id or a turn's number. */
export const COMPOSER = "composer";

export class Conversation extends Follower {
  /** The places whose requests are on their way. @type {Set<string>} */
  acting = new Set();
  /** The clarifications that were sent, and are not in the log yet. @type {string[]} */
  steering = [];
  isCancelling = false;
  /** @type {{ place: string, text: string, phase: string, isOutage: boolean } | undefined} */
  #problem;
  #refusal = "";
  #acted;

  /**
   * @param {Key} key @param {boolean} isNew @param {() => void} acted Called after each request.
   */
  constructor(key, isNew, acted) {
    super(key, isNew);
    this.draft = new Draft(isNew ? "new" : this.path);
    this.#acted = acted;
    this.heard = (/** @type {Frame} */ frame) => this.#hear(frame);
  }

  /** Changes whenever a run begins or ends. */
  get phase() {
    return `${this.log.runBegan} ${this.log.latest.ended?.seq} ${this.activity}`;
  }

  /** Returns what went wrong at a place, for as long as that may be true. @param {string} place */
  problemAt(place) {
    const problem = this.#problem;
    if (problem && (problem.phase !== this.phase || (problem.isOutage && !isOffline))) {
      this.forgetProblem();
    }
    return this.#problem?.place === place ? this.#problem.text : "";
  }

  /** @param {string} place @param {string} text */
  complain(place, text, isOutage = false) {
    this.#problem = { place, text, phase: this.phase, isOutage };
    changed();
  }

  forgetProblem() {
    this.#problem = undefined;
    changed();
  }

  /** Begins a turn with the draft. @param {{ queue?: boolean, keep_waiting?: boolean }} how */
  send(how = {}) {
    return this.#act(COMPOSER, async () => {
      const { text, key } = this.draft;
      const body = { text, files: await this.draft.upload(this.path), ...how };
      const post = (/** @type {object} */ more) =>
        request(`${this.path}/turns`, { body: { ...body, ...more }, key });
      // Another tab may have begun a turn a moment ago. The message then waits for that.
      await post(how.queue ? {} : { detach: true }).catch((error) =>
        statusOf(error) === 409 ? post({ queue: true }) : Promise.reject(error),
      );
      this.draft.sent(text);
    });
  }

  /** Begins a turn that goes on where one ran out of its budget. @param {string} place */
  continue(place) {
    const [body, key] = [{ text: "Continue", detach: true }, `continue-${this.log.last?.time_ms}`];
    return this.#act(place, () => request(`${this.path}/turns`, { body, key }));
  }

  /** Gives the draft's text to the turn that is running. */
  steer() {
    return this.#act(COMPOSER, async () => {
      const { text } = this.draft;
      this.steering.push(text);
      this.draft.text = "";
      await request(`${this.path}/steer`, { body: { text } }).catch((error) => {
        this.#returnClarifications(this.steering.splice(-1));
        const late = new Error("The turn has ended. Send this as a message.");
        throw statusOf(error) === 409 ? late : error;
      });
    });
  }

  /** @param {boolean} stop Whether running tools are interrupted too. */
  cancel(stop = false) {
    return this.#act(COMPOSER, async () => {
      const { phase } = this;
      // A conflict means that the run has ended by itself.
      await request(`${this.path}/cancel`, { body: { stop } }).catch((error) => {
        if (statusOf(error) !== 409) throw error;
      });
      this.isCancelling = this.isBusy && phase === this.phase;
    });
  }

  /**
   * Ends a wait or resumes the turn.
   * @param {string} place @param {"approve" | "deny" | "answer" | "resume"} route @param {object} body
   */
  decide(place, route, body) {
    return this.#act(place, () =>
      request(`${this.path}/${route}`, { body: { ...body, detach: true } }),
    );
  }

  /** Takes back a standing approval. @param {string} place @param {string} tool */
  withdraw(place, tool) {
    return this.#act(place, () => request(`${this.path}/withdraw`, { body: { tool } }));
  }

  /** @param {string} key */
  unqueue(key) {
    const path = `${this.path}/queue/${encodeURIComponent(key)}`;
    return this.#act(COMPOSER, () => request(path, { method: "DELETE" }));
  }

  /** @param {string} place */
  delete(place) {
    return this.#act(place, () => request(this.path, { method: "DELETE" }));
  }

  /**
   * Makes a session of the first turns, and returns its key.
   * @param {Turn} turn @param {number} at
   */
  async fork(turn, at) {
    const key = { ...this.key, id: `fork-${randomId().slice(0, 8)}` };
    const body = { at, sessionId: key.id };
    const isMade = await this.#act(`turn ${turn.number}`, () =>
      request(`${this.path}/fork`, { body }),
    );
    if (isMade) location.hash = addressOf(key);
    return isMade ? key : undefined;
  }

  /**
   * Makes a draft of another session's message, with its files.
   * @param {Turn} turn @param {Follower} source
   */
  async copyMessage({ input, text }, source) {
    this.draft.text = text;
    try {
      for (const { file } of input?.message.parts ?? []) {
        if (file) this.draft.attach(file.name, await bytes(pathOfFile(source.path, file)));
      }
    } catch (error) {
      this.complain(COMPOSER, `The files of the message could not be copied. ${explain(error)}`);
    }
    changed();
  }

  /** Resolves to whether it worked. @param {string} place @param {() => Promise<unknown>} action */
  async #act(place, action) {
    if (this.acting.has(place)) return false;
    this.acting.add(place);
    this.forgetProblem();
    const failure = await action().then(
      () => undefined,
      (error) => ({ error }),
    );
    if (!failure || statusOf(failure.error) !== 0) await this.catchUp();
    if (failure) this.complain(place, explain(failure.error), statusOf(failure.error) === 0);
    this.acting.delete(place);
    this.#acted();
    changed();
    return !failure;
  }

  /** @param {Frame} frame */
  #hear(frame) {
    if (frame.type === "steered") {
      const index = this.steering.findIndex((text) => text.trim() === frame.text.trim());
      this.steering.splice(Math.max(0, index), 1);
    } else if (frame.type === "steer_refused") {
      this.#refusal = sentence(frame.reason);
    } else if (frame.type === "ended" && !frame.branch) {
      if (this.steering.length > 0) {
        this.complain(
          COMPOSER,
          `Your clarification was not used, so here it is again. ${this.#refusal}`,
        );
      }
      this.#returnClarifications(this.steering.splice(0));
      [this.isCancelling, this.#refusal] = [false, ""];
    }
  }

  /** What a run never took goes back into the box. @param {string[]} unused */
  #returnClarifications(unused) {
    if (unused.length > 0) {
      this.draft.text = [...unused, this.draft.text].filter(Boolean).join("\n\n");
    }
  }
}
