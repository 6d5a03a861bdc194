// Folds a session's log into turns, steps and calls.

/** @import { Call, Entry, Reply, Step, ToolCall, Turn } from "./types.js" */

export class Turns {
  /** @type {Turn[]} */
  all = [];
  /** @type {Map<string, Call>} */
  calls = new Map();
  /** The position of the last event. */
  position = 0;

  /**
   * Returns the turn that the event changed. An event that was seen before changes none.
   * @param {Entry} event
   */
  apply(event) {
    if (event.seq <= this.position) return undefined;
    this.position = event.seq;
    if (event.type === "input" && !event.branch) {
      const usage = { input_tokens: 0, output_tokens: 0, cached_tokens: 0 };
      const runs = [{ from: event.time_ms, to: event.time_ms }];
      this.all.push({ input: event, steps: [], runs, usage });
    }
    if (event.type === "settled") {
      const call = this.calls.get(event.call);
      if (call) call.settled = event;
      return call?.turn;
    }
    // The call may be one of a turn that was kept.
    if (event.type === "decided") {
      const call = this.calls.get(event.call);
      if (call) call.decided = event;
      if (call && event.arguments) {
        call.call = { ...call.call, arguments: JSON.stringify(event.arguments) };
      }
      return call?.turn;
    }
    const turn = this.all.at(-1);
    if (turn) this.#add(turn, event);
    return turn;
  }

  /** Returns the calls about which a person is asked. */
  questions() {
    return [...this.calls.values()].filter((call) => isWaiting(call) || isInDoubt(call));
  }

  /** @param {Turn} turn @param {Entry} event */
  #add(turn, event) {
    const steps = this.calls.get(event.branch ?? "")?.children ?? turn.steps;
    const note = (label = "", text = "") => steps.push({ kind: "note", label, text });
    const call = (/** @type {ToolCall} */ named) => this.#call(turn, steps, named);
    if (event.type === "resumed") {
      turn.ended = undefined;
      turn.runs.push({ from: event.time_ms, to: event.time_ms });
    }
    // What a later run finds out about a turn that died is no part of that turn's time.
    const late =
      (event.type === "receipt" && event.status === "interrupted") ||
      (event.type === "ended" && event.reason === "abandoned") ||
      event.type === "allowed" ||
      event.type === "claimed" ||
      event.type === "detached" ||
      event.type === "files" ||
      event.type === "forked" ||
      event.type === "carried" ||
      event.type === "state";
    const run = turn.runs.at(-1);
    if (run && !turn.ended && !late) run.to = event.time_ms;

    switch (event.type) {
      case "reply":
        steps.push({ kind: "model", reply: event });
        for (const part of event.message.parts) if (part.call) call(part.call);
        addUsage(turn, event);
        break;
      case "started":
        Object.assign(call(event.call), { started: event, suspended: false, cutOff: false });
        break;
      case "approval_requested":
        Object.assign(call(event.call), { question: event, decided: undefined });
        break;
      case "allowed": {
        const what = event.covers === "nothing" ? "Withdrawn" : `For the ${event.covers}`;
        note("Standing approval", `${what}: ${event.tool}${event.by ? `, by ${event.by}` : ""}`);
        break;
      }
      case "suspended":
        Object.assign(this.calls.get(event.call) ?? {}, { suspended: true, cutOff: false });
        break;
      case "receipt":
        call({ id: event.result.call, name: event.result.name, arguments: "" }).receipt = event;
        break;
      case "steered":
        note("Steered", event.text);
        break;
      case "window":
        note("Window", "The model sees less of the conversation from here on.");
        break;
      case "summarised":
        note(event.error ? "No summary" : "Summary", event.error ?? event.text);
        addUsage(turn, event);
        break;
      case "handed_over":
        note("Handed over", "Its server stopped, and a worker goes on with it.");
        break;
      case "forked":
        note("Forked", `From ${event.session}. Later turns left behind: ${event.undone_turns}.`);
        break;
      case "carried":
        note("Not undone", `${event.result.name} ${event.arguments ?? ""}`);
        break;
      case "ended":
        if (!event.branch) turn.ended = event;
        break;
    }
    if (event.state) note("State", JSON.stringify(event.state));
  }

  /** @param {Turn} turn @param {Step[]} steps @param {ToolCall} named */
  #call(turn, steps, named) {
    const known = this.calls.get(named.id);
    if (known?.turn === turn) return known;
    /** @type {Call} */
    const call = { kind: "call", call: known?.call ?? named, turn, children: [] };
    // A call of a kept turn goes on in this one.
    if (known) [call.decided, known.question] = [known.decided, undefined];
    // The id of a call that a tool made is its caller's id, a dot and a key.
    const caller = this.calls.get(named.id.slice(0, Math.max(0, named.id.lastIndexOf("."))));
    (caller?.children ?? steps).push(call);
    this.calls.set(named.id, call);
    return call;
  }
}

/** @param {Turn} turn @param {Pick<Reply, "usage">} reply */
function addUsage({ usage }, reply) {
  usage.input_tokens += reply.usage?.input_tokens ?? 0;
  usage.output_tokens += reply.usage?.output_tokens ?? 0;
  usage.cached_tokens += reply.usage?.cached_tokens ?? 0;
  if (reply.usage?.cost !== undefined) usage.cost = (usage.cost ?? 0) + reply.usage.cost;
}

/** @param {Call} call */
export function isWaiting({ question, decided, receipt }) {
  return question !== undefined && !decided && !receipt;
}

/** @param {Call} call */
export function isInDoubt({ receipt, settled, cutOff = false }) {
  return !settled && (receipt ? receipt.uncertain === true || receipt.verified === false : cutOff);
}

/**
 * Returns how long runs had worked on a turn by `time`. Waiting for a person does not count.
 * @param {Turn} turn @param {number} time
 */
export function elapsed({ runs }, time = Infinity) {
  return runs.reduce((sum, { from, to }) => sum + Math.max(0, Math.min(to, time) - from), 0);
}
