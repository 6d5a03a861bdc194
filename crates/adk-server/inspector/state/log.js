// Folds a session's events, and the drafts that stream between them, into turns, steps and calls.

import { asksPerson, callsIn } from "./calls.js";
import { extendRuns } from "./time.js";

/** @import { Call, Delta, Entry, Input, Message, Note, Reply, Response } from "../types.js" */
/** @import { SessionFile, Step, ToolCall, Turn, Usage } from "../types.js" */

/** After these, a draft of their branch will never be finished. */
const RESTARTS = ["resumed", "handed_over", "claimed", "window", "summarised"];

/** @param {Message} message @param {"text" | "reasoning"} kind */
export function joined({ parts }, kind) {
  return parts.map((part) => part[kind] ?? "").join("");
}

export class Log {
  /** The first has no input. It holds what came before any turn. @type {[Turn, ...Turn[]]} */
  turns = [newTurn(0)];
  latest = this.turns[0];
  /** @type {Map<string, Call>} */
  calls = new Map();
  /** @type {Entry | undefined} */
  last;
  /** The position at which the latest run began. */
  runBegan = 0;
  /** Whether a worker would go on with the latest turn. */
  isDetached = false;
  /** The agent that has the conversation, and the one that gets the next message. */
  agent = /** @type {string | undefined} */ (undefined);
  nextAgent = this.agent;
  usage = newUsage();
  /**
   * Every version of every file, and each removal.
   * @type {{ seq: number, name: string, file?: SessionFile }[]}
   */
  #files = [];
  /** The standing approvals, and how long each lasts. @type {Map<string, string>} */
  allowed = new Map();
  /** @type {Map<string, unknown>} */
  state = new Map();
  /** The response that each branch is writing. @type {Map<string, Response>} */
  #drafts = new Map();
  /** The drafts that the stream will send again from their start. @type {Set<Response>} */
  #replayed = new Set();
  #keys = 0;

  get position() {
    return this.last?.seq ?? 0;
  }

  /** Returns the start of the first message. */
  title() {
    const { text, input } = this.turns[1] ?? {};
    return text?.trim().slice(0, 200) || input?.message.parts.find((part) => part.file)?.file?.name;
  }

  /** Returns the calls that only a person can take further. */
  questions() {
    return [...this.calls.values()].filter(asksPerson);
  }

  /** Returns the session's files as they were at a position. */
  files(seq = Infinity) {
    /** @type {Map<string, SessionFile>} */
    const files = new Map();
    for (const { name, file } of this.#files.filter((change) => change.seq <= seq)) {
      if (file) files.set(name, file);
      else files.delete(name);
    }
    return files;
  }

  /** Takes the next event. One that was seen before changes nothing. @param {Entry} event */
  apply(event) {
    if (event.seq <= this.position) return false;
    this.last = event;
    try {
      if (event.type === "input" && !event.branch) this.#begin(event);
      if (RESTARTS.includes(event.type)) this.retract(event.branch);
      extendRuns(this.latest, event);
      this.#follow(event);
    } catch {
      this.#unreadable(event);
    }
    for (const [key, value] of Object.entries(event.state ?? {})) this.state.set(key, value);
    if (event.state) this.#note(event, "State", Object.keys(event.state).join(", "), event.state);
    this.latest.version++;
    return true;
  }

  /** @param {string | undefined} branch @param {Delta} delta */
  write(branch, { text = "", reasoning = "", call }) {
    const draft = this.#drafts.get(branch ?? "") ?? this.#respond(branch);
    this.#drafts.set(branch ?? "", draft);
    if (this.#replayed.delete(draft)) {
      Object.assign(draft, { text: "", reasoning: "", calling: undefined });
    }
    draft.text += text;
    draft.reasoning += reasoning;
    if (call !== undefined) draft.calling = (draft.calling ?? "") + call;
  }

  /** A new follower gets each draft again from its start. Until then the old text stays. */
  expectReplay() {
    this.#replayed = new Set(this.#drafts.values());
  }

  /** @param {string | undefined} branch */
  retract(branch) {
    const [draft, steps] = [this.#drafts.get(branch ?? ""), this.#stepsOf(branch)];
    if (draft && steps.includes(draft)) steps.splice(steps.indexOf(draft), 1);
    this.#drafts.delete(branch ?? "");
  }

  /** What was being read stays on the page, although the log does not have it. */
  #cutDrafts() {
    for (const [branch, draft] of this.#drafts) {
      if (draft.text) draft.isCut = true;
      else this.retract(branch);
    }
    this.#drafts.clear();
  }

  /** @param {Input} input */
  #begin(input) {
    this.#cutDrafts();
    this.latest.version++;
    const turn = (this.latest = newTurn(this.turns.length, input));
    this.turns.push(turn);
    [this.runBegan, this.isDetached] = [input.seq, input.detached === true];
    this.agent = input.agent;
    if (!input.takes_up) this.nextAgent = input.agent;
    const kept = input.takes_up && this.turns.find((it) => it.input?.seq === input.takes_up);
    if (!kept) {
      for (const [tool, covers] of this.allowed) if (covers === "turn") this.allowed.delete(tool);
      return;
    }
    // The calls that waited go on here, with all that is inside them.
    turn.steps = kept.steps.filter((step) => step.kind === "call" && !step.receipt);
    kept.steps = kept.steps.filter((step) => !turn.steps.includes(step));
    for (const call of callsIn(turn.steps)) call.turn = turn;
    kept.continuedIn = turn.number;
    kept.version++;
  }

  /** @param {Entry} event */
  #follow(event) {
    switch (event.type) {
      case "input":
        if (event.branch) this.#change(event.branch, { delegates: true });
        if (event.recalled) {
          this.#note(event, "Recalled", "From earlier conversations", event.recalled.join("\n\n"));
        }
        return;
      case "reply":
        return this.#reply(event);
      case "started": {
        const call = this.#call(event, event.call);
        call.began ??= event;
        return this.#change(call.call.id, {
          started: event,
          suspended: false,
          cutOff: false,
          stopped: undefined,
        });
      }
      case "approval_requested":
        return this.#change(this.#call(event, event.call).call.id, {
          question: event,
          decided: undefined,
        });
      case "decided": {
        const { call, receipt } = this.calls.get(event.call) ?? {};
        if (receipt) {
          return this.#note(event, "Late result", "Of a job that nothing waits for", event.answer);
        }
        if (call && event.arguments) {
          const edited = { ...call, arguments: JSON.stringify(event.arguments) };
          this.#change(event.call, { call: edited, original: call.arguments });
        }
        return this.#change(event.call, { decided: event });
      }
      case "suspended":
        return this.#change(event.call, { suspended: true, cutOff: false, stopped: event });
      case "receipt":
      case "carried": {
        const { call: id, name } = event.result;
        this.#call(event, { id, name, arguments: event.arguments ?? "" });
        return this.#change(id, { receipt: event, stopped: event, progress: undefined });
      }
      case "settled":
        return this.#change(event.call, { settled: event });
      case "steered":
        this.#stepsOf(event.branch).push({ kind: "steer", key: this.#key(), text: event.text });
        return;
      case "handoff": {
        const { agent: from, to, stays } = event;
        const steps = this.#stepsOf(event.branch);
        // Its row stands in for the call that asked for it.
        const asking = steps.findLastIndex(
          (it) =>
            it.kind === "call" &&
            it.call.name === "transfer_to_agent" &&
            !it.receipt?.result.is_error,
        );
        if (asking >= 0) steps.splice(asking, 1);
        steps.push({ kind: "handoff", key: this.#key(), from, to, stays });
        if (!event.branch) [this.agent, this.nextAgent] = [to, stays ? to : this.nextAgent];
        return;
      }
      case "allowed": {
        const isWithdrawn = event.covers === "nothing";
        if (isWithdrawn) this.allowed.delete(event.tool);
        else this.allowed.set(event.tool, event.covers);
        const what = isWithdrawn ? "asks again" : `need not ask in this ${event.covers}`;
        return this.#note(event, "Standing approval", `${event.tool} ${what}`);
      }
      case "window": {
        const fate = event.summary ? "summarised" : "left out";
        const what =
          event.anchor > 0
            ? `turns are ${fate}`
            : event.calls_before
              ? `calls are ${fate}`
              : "results are cut";
        return this.#note(event, "Window", `To fit the model's context, old ${what}`);
      }
      case "summarised":
        this.#charge(event.usage);
        return this.#note(
          event,
          event.error ? "No summary" : "Summary",
          event.error ?? event.text ?? "",
          event.text,
        );
      case "files":
        for (const file of event.saved ?? []) {
          this.#files.push({ seq: event.seq, name: file.name, file });
        }
        for (const name of event.removed ?? []) this.#files.push({ seq: event.seq, name });
        return;
      case "detached":
        this.isDetached = true;
        return;
      case "claimed":
        if (this.latest.ended?.due_ms) this.isDetached = true;
        if (!this.latest.ended) {
          this.#note(event, "Recovered", "Its process had stopped, and a worker took it up");
        }
        return;
      case "forked": {
        const where = event.turns > 0 ? `after turn ${event.turns}` : "before its first turn";
        /** @type {Note} */
        const note = {
          kind: "note",
          key: this.#key(),
          label: "Forked",
          text: where,
          session: event.session,
        };
        this.latest.after.push(note);
        return;
      }
      case "ended":
        if (event.branch) return this.retract(event.branch);
        this.#cutDrafts();
        this.latest.ended = event;
        this.isDetached &&= event.status !== "cancelled";
        return;
      case "resumed":
        [this.latest.ended, this.runBegan] = [undefined, event.seq];
        return;
      case "handed_over":
      case "state":
        return;
      default:
        this.#unreadable(event);
    }
  }

  /** A newer version may have written the event, or it may be damaged. @param {Entry} event */
  #unreadable(event) {
    this.#note(event, "Unreadable", `This version does not understand event ${event.seq}`, event);
  }

  /** @param {Reply} reply */
  #reply(reply) {
    const response = this.#drafts.get(reply.branch ?? "") ?? this.#respond(reply.branch);
    this.#drafts.delete(reply.branch ?? "");
    const [text, reasoning] = [joined(reply.message, "text"), joined(reply.message, "reasoning")];
    Object.assign(response, { reply, text, reasoning, agent: reply.agent ?? response.agent });
    if (!reply.rejected) {
      for (const { call } of reply.message.parts) if (call) this.#call(reply, call);
    }
    this.#charge(reply.usage);
  }

  /** @param {string | undefined} branch */
  #respond(branch) {
    const agent = branch ? this.calls.get(branch)?.call.name : this.agent;
    /** @type {Response} */
    const response = { kind: "model", key: this.#key(), agent, text: "", reasoning: "" };
    this.#stepsOf(branch).push(response);
    return response;
  }

  /** Finds a call, or adds it where it belongs. @param {Entry} event @param {ToolCall} named */
  #call(event, named) {
    const known = this.calls.get(named.id);
    if (known) return known;
    /** @type {Call} */
    const call = { kind: "call", key: named.id, call: named, turn: this.latest, children: [] };
    if (event.type === "carried") {
      this.latest.after.push(call);
    } else {
      // The id of a call that a tool made is its caller's id, a dot and a key.
      const inside = named.id.slice(0, Math.max(0, named.id.lastIndexOf(".")));
      call.caller = this.calls.get(inside) ?? this.calls.get(event.branch ?? "");
      (call.caller?.children ?? this.latest.steps).push(call);
    }
    this.calls.set(named.id, call);
    return call;
  }

  /** The call may be one of an earlier turn. @param {string} id @param {Partial<Call>} change */
  #change(id, change) {
    const call = this.calls.get(id);
    if (call) Object.assign(call, change).turn.version++;
  }

  /** @param {Entry} event @param {string} label @param {string} text @param {unknown} [more] */
  #note({ branch }, label, text, more) {
    this.#stepsOf(branch).push({ kind: "note", key: this.#key(), label, text, more });
  }

  /** @param {string | undefined} branch @returns {Step[]} */
  #stepsOf(branch) {
    return this.calls.get(branch ?? "")?.children ?? this.latest.steps;
  }

  /** @param {Usage | undefined} used */
  #charge(used) {
    if (!used) return;
    for (const sum of [this.usage, this.latest.usage]) {
      sum.input_tokens += used.input_tokens;
      sum.output_tokens += used.output_tokens;
      if (used.cost === undefined) sum.lacksCost = true;
      else sum.cost = (sum.cost ?? 0) + used.cost;
    }
  }

  #key() {
    return `step ${this.#keys++}`;
  }
}

/** @returns {Usage} */
function newUsage() {
  return { input_tokens: 0, output_tokens: 0, cached_tokens: 0 };
}

/** @param {number} number @param {Input} [input] @returns {Turn} */
function newTurn(number, input) {
  const runs = input ? [{ from: input.time_ms, to: input.time_ms }] : [];
  const text = input ? joined(input.message, "text") : "";
  return { number, input, text, steps: [], after: [], runs, usage: newUsage(), version: 0 };
}
