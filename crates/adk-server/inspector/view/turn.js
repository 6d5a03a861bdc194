// Shows one turn: the message, its timeline, and how it ended.

import { isOffline } from "../state/api.js";
import {
  asksPerson,
  callsIn,
  isInDoubt,
  isOpen,
  isPause,
  isUnderWay,
  isWaiting,
} from "../state/calls.js";
import { parseOrKeep } from "../state/json.js";
import { elapsed } from "../state/time.js";
import { sentence } from "../state/wording.js";
import { Component, h } from "../vendor/preact.js";
import { answer } from "./answers.js";
import { button, el, icon, iconButton, problem } from "./dom.js";
import { attachments } from "./files.js";
import { dotted, duration, moment, spent } from "./format.js";
import { markdown } from "./markdown.js";
import { row } from "./row.js";
import { steps } from "./steps.js";
import { block, copyButton, data } from "./text.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Workspace } from "../state/workspace.js" */
/** @import { Input, Turn } from "../types.js" */
/** @import { Scene } from "./row.js" */

/**
 * What is said in place of the server's own account of a failure, which then follows in small
 * print.
 * @type {Record<string, string>}
 */
const FAILURES = {
  model_error: "The model did not answer.",
  input_limit: "This is too long for the model.",
  parked: "It could not go on, and nothing more is tried until you say so.",
  mismatch: "The workflow's code has changed since it began.",
};

/** The failures after which the same turn can go on. */
const RESUMABLE = ["model_error", "input_limit", "mismatch", "workflow_failed"];
/** The reasons for which a new turn can go on, since it has its budget afresh. */
const BUDGETS = ["step_budget", "call_budget", "token_budget", "time_budget", "cost_budget"];

/**
 * Returns a turn's status, its tone, a sentence about it, and perhaps the small print.
 * @param {Turn} turn @param {Conversation} session @returns {[string, string, string, string?]}
 */
function verdict(turn, session) {
  const { ended, continuedIn } = turn;
  if (continuedIn) return ["continued", "", `It goes on in turn ${continuedIn}.`];
  if (!ended && session.isBusy) {
    return isOffline ? ["no contact", "", ""] : ["running", "running", ""];
  }
  if (!ended) {
    const next = session.log.isDetached ? " The next worker that is free goes on with it." : "";
    return ["interrupted", "", `Its process has stopped.${next}`];
  }
  const detail = sentence(ended.detail ?? "");
  if (ended.reason === "abandoned") return ["dropped", "", detail];
  if (ended.status === "cancelled") {
    return ["cancelled", "", ended.detail === "the run was cancelled" ? "" : detail];
  }
  if (ended.status === "failed") {
    const why = FAILURES[ended.reason ?? ""];
    if (turn === session.log.latest && ended.will_retry && ended.due_ms !== undefined) {
      return ["retrying", "paused", `${why} It is asked again at ${moment(ended.due_ms)}.`, detail];
    }
    return [
      ended.reason === "parked" ? "parked" : "failed",
      "failed",
      why ?? detail,
      why && detail,
    ];
  }
  if (ended.status === "waiting" && !callsIn(turn.steps).some(asksPerson)) {
    return ["paused", "paused", ""];
  }
  if (ended.status !== "uncertain") return [ended.status, ended.status, ""];
  return callsIn(turn.steps).some(isInDoubt)
    ? ["uncertain", "uncertain", ""]
    : ["completed", "completed", ""];
}

/**
 * Shows how a turn stands, and the ways to go on with it.
 * @param {Turn} turn @param {Conversation} session
 */
export function standingOf(turn, session) {
  const [status, tone, why, detail] = verdict(turn, session);
  const place = `turn ${turn.number}`;
  const resume = (/** @type {object} */ body) => () => session.decide(place, "resume", body);
  const isFree = turn === session.log.latest && !session.isBusy;
  const canResume =
    ["interrupted", "cancelled", "parked"].includes(status) ||
    RESUMABLE.includes(turn.ended?.reason ?? "");
  const waiting = isFree ? callsIn(turn.steps).filter(isWaiting) : [];
  const arePlain = waiting.every((call) => !isPause(call) && !call.question?.repeats);
  const approve = waiting.map(({ call }) => call.id);
  return {
    badge: el(`span.badge.${tone}`, status),
    why: !!why && el("div", el(`p.why.${tone}`, why), !!detail && el("p.quiet.detail", detail)),
    buttons: [
      isFree &&
        canResume &&
        answer(
          "resume",
          tone === "failed" || status === "retrying" ? "Try again" : "Resume",
          resume({}),
        ),
      isFree &&
        BUDGETS.includes(turn.ended?.reason ?? "") &&
        answer("continue", "Continue", () => session.continue(place)),
      isFree &&
        (status === "retrying" || (status === "interrupted" && session.log.isDetached)) &&
        button("give-up", "Give up", () => void session.cancel()),
      waiting.length > 1 &&
        arePlain &&
        answer(
          "approve-all",
          waiting.length === 2 ? "Approve both" : `Approve all ${waiting.length}`,
          resume({ approve }),
        ),
    ],
    problem: problem(session.problemAt(place)),
  };
}

/** @typedef {{ turn: Turn, session: Conversation, workspace: Workspace, reveals: number }} Props */

/** @extends {Component<Props>} */
class TurnView extends Component {
  drawn = "";

  /**
   * Returns nothing for a turn that may change without an event of its own.
   * @param {Props} props
   */
  static stamp({ turn, session }) {
    const isLively =
      turn === session.log.latest || callsIn([...turn.steps, ...turn.after]).some(isOpen);
    return isLively
      ? ""
      : `${turn.version} ${session.isBusy} ${session.problemAt(`turn ${turn.number}`)}`;
  }

  /** @param {Props} next */
  shouldComponentUpdate(next) {
    return !this.drawn || TurnView.stamp(next) !== this.drawn;
  }

  render() {
    this.drawn = TurnView.stamp(this.props);
    const { turn, session, reveals } = this.props;
    const isLive = turn === session.log.latest && session.isBusy;
    const end = turn.runs.at(-1)?.to ?? 0;
    /** @type {Scene} */
    const scene = { session, turn, isLive, now: isLive ? Math.max(end, Date.now()) : end, reveals };
    const last = turn.steps.at(-1);
    const isWriting = last?.kind === "model" && !last.reply && !last.isCut;
    const isThinking = isLive && !isWriting && !callsIn(turn.steps).some(isUnderWay);
    const thinking =
      isThinking &&
      row("thinking", { classes: "model.running", head: el("span.gist", "Working…") });
    return el(
      "article.turn",
      { "data-turn": turn.number, "data-home": ".ending", "aria-label": `Turn ${turn.number}` },
      turn.input && this.#message(turn.input),
      (turn.steps.length > 0 || isLive) && steps(turn.steps, scene, thinking),
      this.#result(),
      isLive &&
        session.steering.map((text) =>
          el(
            "div.said.pending",
            block(text, "words"),
            el("p.quiet", "It applies after this step."),
          ),
        ),
      turn.input && this.#ending(scene),
      turn.after.length > 0 && steps(turn.after, { ...scene, isLive: false }),
    );
  }

  /** @param {Input} input */
  #message({ message, time_ms, takes_up, seq }) {
    const { turn, session, workspace } = this.props;
    if (takes_up) return el("p.quiet.taken-up", "A call that was kept waiting goes on.");
    const [{ text }, { parts }] = [turn, message];
    const edit = async () => {
      const key = await session.fork(turn, turn.number - 1);
      if (key) await workspace.conversation(key).copyMessage(turn, session);
    };
    return el(
      "div.message",
      !session.isBusy && iconButton("edit", "Edit this message in a fork", edit),
      el(
        "div.said",
        { title: moment(time_ms), "data-seq": seq },
        !!text && block(text, "words"),
        attachments(
          session.path,
          parts.flatMap((it) => it.file ?? []),
          parts.flatMap((it) => it.image ?? []),
        ),
      ),
    );
  }

  /** A Task, a command or a workflow ends with a text or a value that no model step shows. */
  #result() {
    const { turn, session } = this.props;
    const { text = "", result, seq } = turn.ended ?? {};
    const isShown = turn.steps.some(
      (step) => step.kind === "model" && step.text === text && !step.reply?.rejected,
    );
    const said = !!text && !isShown && markdown(text, session, seq);
    const isRepeated = JSON.stringify(parseOrKeep(text)) === JSON.stringify(result);
    const value = result !== undefined && !isRepeated && data(result);
    return (said || value) && el("div.reply.result", said, value);
  }

  /** @param {Scene} scene */
  #ending({ session, turn, now, isLive }) {
    const { badge, why, buttons, problem } = standingOf(turn, session);
    const fork = () => void session.fork(turn, turn.number);
    const time = elapsed(turn, now, isLive);
    return el(
      "footer.ending",
      { tabindex: -1 },
      why,
      el(
        "div.facts",
        badge,
        el("span.quiet", dotted(time > 0 && duration(time), spent(turn.usage))),
        buttons,
        el(
          "span.tools",
          !!turn.ended?.text && copyButton(turn.ended.text),
          !session.isBusy &&
            button("plain.fork", [icon("fork"), "Fork"], fork, {
              title: "Go on from here in a new session",
            }),
        ),
      ),
      problem,
    );
  }
}

/** @param {Props} props */
export function turnView(props) {
  return h(TurnView, { key: props.turn.input?.seq ?? 0, ...props });
}
