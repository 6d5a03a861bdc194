// The rows of a timeline: model steps, calls with all that is inside them, and notes.

import { addressOf } from "../state/address.js";
import {
  callsIn,
  isListed,
  isOpen,
  isUnderWay,
  isWaiting,
  ownPauses,
  textArgument,
} from "../state/calls.js";
import { elapsed } from "../state/log.js";
import { Component, h } from "../vendor/preact.js";
import { asked, gist, nameOf, returned, standing } from "./call.js";
import { button, el } from "./dom.js";
import { attachments } from "./files.js";
import { count, dollars, dotted, duration } from "./format.js";
import { markdown } from "./markdown.js";
import { question } from "./question.js";
import { showRequest } from "./request.js";
import { row } from "./row.js";
import { block, data, section } from "./text.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Call, Handoff, Note, Response, Step, Turn } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/**
 * What every row of a turn is drawn with.
 * @typedef {{ session: Conversation, turn: Turn, isLive: boolean, now: number, reveals: number }} Scene
 */

/** Of more calls in a row than this, only the first and the last few are drawn at first. */
const MANY = 40;
const ENDS = 10;

/**
 * Draws where a step lies within its turn, and says how long it took.
 * @param {Scene} scene @param {number} from @param {number} to
 */
function timing({ turn, isLive, now }, from, to) {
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

/** @param {Response} response @param {Scene} scene */
function modelRow({ key, agent, text, reasoning, calling, reply, isCut }, scene) {
  const { session } = scene;
  const isDraft = !reply && !isCut;
  const trouble = reply?.rejected
    ? "rejected"
    : reply && reply.finish !== "stop" && reply.finish.replace("_", " ");
  const leftOut = reply?.left_out?.what.join(", ").replaceAll("_", " ");
  const { usage } = reply ?? {};
  const doing =
    calling !== undefined
      ? `Writing a call ${calling.slice(-120)}`
      : text
        ? ""
        : reasoning.slice(-120);
  const head = [
    el("b.name", agent ?? session.key.app),
    el("span.gist", isDraft ? doing : dotted(reply?.model, !!reasoning && "reasoned")),
    isCut &&
      el(
        "span.badge",
        { title: "The session does not have this text, and the model will not see it." },
        "cut short, not saved",
      ),
    !!trouble && el("span.badge.failed", trouble),
    !!leftOut && el("span.badge.uncertain", `without ${leftOut}`),
    usage &&
      el(
        "span.tokens",
        `${usage.input_tokens.toLocaleString()} in · ${usage.output_tokens.toLocaleString()} out`,
      ),
    reply && timing(scene, reply.time_ms - reply.duration_ms, reply.time_ms),
  ];
  const body = () => [
    !!reasoning && section("reasoning", block(reasoning, "words")),
    !!reply?.rejected && [
      !!text && section("text", block(text, "words")),
      section("rejected", block(reply.rejected, "error")),
    ],
    reply?.left_out && section("refused", block(reply.left_out.reason, "error")),
    reply?.repairs?.map(({ written }) => section("before repair", block(written, "plain"))),
    reply &&
      el(
        "p.receipt",
        reply.model !== undefined && [
          button("link.saw", "What the model saw", () => showRequest(session, reply.seq)),
          " · ",
        ],
        dotted(
          `Event ${reply.seq}`,
          reply.model,
          usage && count(usage.cached_tokens, "cached token"),
          dollars(usage?.cost),
        ),
      ),
  ];
  const said = !!text.trim() && !reply?.rejected && markdown(text, session, reply?.seq);
  const below = said && el(`div.reply.${reply ? "" : "draft"}`, { "data-seq": reply?.seq }, said);
  return row(key, {
    classes: `model.${isDraft && scene.isLive ? "running" : ""}`,
    head,
    body,
    below,
  });
}

/**
 * Says what a call that is under way is doing just now.
 * @param {Call} call @returns {string | undefined}
 */
function news(call) {
  const last = call.delegates ? call.children.at(-1) : undefined;
  if (last?.kind === "model") return (last.text || last.reasoning).slice(-120) || undefined;
  return last?.kind === "call" ? `${nameOf(last)} ${gist(last)}` : call.progress;
}

/** @param {Call} call @param {Scene} scene @param {boolean} isParallel @returns {Child} */
function callRow(call, scene, isParallel) {
  const { session, isLive, now, reveals } = scene;
  const { receipt, children, from } = call;
  const [words, tone] = standing(call, isLive);
  const isRunning = isLive && isUnderWay(call);
  const to = isRunning ? now : receipt?.status === "interrupted" ? undefined : call.to;
  const head = [
    el("b.name", nameOf(call)),
    el(
      `span.gist.${isRunning && news(call) ? "news" : "given"}`,
      (isRunning && news(call)) || gist(call),
    ),
    !!words && el(`span.badge.${tone}`, words),
    from !== undefined && to !== undefined && timing(scene, from, to),
  ];
  const pauses = ownPauses(call);
  const pause = pauses.find(isWaiting);
  const inner = children.filter((step) => step !== pause);
  // The panel of a question shows the arguments itself.
  const panel = question(pause ?? call, session);
  const isTucked = isListed(call);
  const body = () => [
    panel ? isTucked && panel : asked(call),
    inner.length > 0 && steps(inner, scene),
    returned(call),
  ];
  const newest = callsIn(inner).findLast(isOpen);
  const isScript =
    textArgument(call, "code") !== undefined ||
    (children.length > pauses.length && !call.delegates);
  const reason = newest ? `${newest.key} ${reveals}` : isScript && !panel ? "script" : undefined;
  const { files = [], images = [] } = receipt?.result ?? {};
  const said = call.call.name === "ask_user" && pauses[0]?.decided?.answer;
  const below = [
    !isTucked && panel,
    typeof said === "string" && el("div.said.answered", block(said, "words")),
    attachments(session.path, files, images),
  ];
  const classes = `call.${tone}.${call.delegates ? "task" : ""}.${isParallel ? "parallel" : ""}`;
  return row(call.key, { classes, head, body, below, opensFor: reason });
}

/** @param {Handoff} handoff @param {Scene} scene */
function handoffRow({ key, from, to, stays }, { session }) {
  const words = `${from ?? session.key.app} hands over to ${to}${stays ? "" : " for this turn"}`;
  return row(key, { classes: "handoff", head: el("b.remark", words) });
}

/** @param {Note} note @param {Scene} scene */
function noteRow({ key, label, text, more, session: id }, { session }) {
  const source = id !== undefined && [
    "from ",
    el("a", { href: addressOf({ ...session.key, id }) }, id),
    " ",
  ];
  const head = [
    el("b.name", label),
    el(`span.${more ? "gist" : "remark"}`, source, text.slice(0, 500)),
  ];
  const body = more
    ? () => (typeof more === "string" ? block(more, "words") : data(more))
    : undefined;
  return row(key, { classes: "note", head, body });
}

/**
 * Finds the calls that ran beside their neighbours.
 * @param {Step[]} all @param {Scene} scene
 * @returns {Map<Step, Call[]>} The group of each.
 */
function parallelGroups(all, { isLive, now }) {
  const groups = new Map();
  /** @type {Call[]} */
  let group = [];
  let end = 0;
  for (const step of all) {
    if (step.kind !== "call" || !step.started) {
      if (step.kind === "model") end = 0;
      continue;
    }
    // Positions in the log show an overlap that is shorter than a tick of the clock.
    const stopped = step.receipt?.seq ?? (isLive && isUnderWay(step) ? now : step.started.seq);
    if (step.started.seq > end) group = [];
    group.push(step);
    end = Math.max(end, stopped);
    if (group.length > 1) for (const call of group.slice(-2)) groups.set(call, group);
  }
  return groups;
}

/** @typedef {{ all: Step[], scene: Scene, last?: Child }} StepsProps */

/** @extends {Component<StepsProps>} */
class Steps extends Component {
  showsAll = false;

  render() {
    const { all, scene, last } = this.props;
    const groups = parallelGroups(all, scene);
    const folded = this.showsAll ? new Set() : foldable(all);
    const unfold = () => {
      this.showsAll = true;
      this.forceUpdate();
    };
    const rows = all.flatMap((step, index) => {
      if (folded.has(step)) {
        const more = button("link", `Show all ${count(all.length, "step")}`, unfold, {
          "aria-expanded": false,
        });
        return folded.has(all[index - 1])
          ? []
          : row(`from ${step.key}`, { classes: "note", head: more });
      }
      // A workflow or a command makes its call without a model.
      if (step.kind === "model")
        return step.reply && !step.reply.model && !step.text ? [] : modelRow(step, scene);
      if (step.kind === "handoff") return handoffRow(step, scene);
      if (step.kind === "note") return noteRow(step, scene);
      if (step.kind === "steer")
        return el("div.said.steer", { key: step.key }, block(step.text, "words"));
      const group = groups.get(step);
      const heading =
        group?.[0] === step &&
        el("p.beside", { key: `with ${step.key}` }, `${group.length} in parallel`);
      return [...(heading ? [heading] : []), callRow(step, scene, group !== undefined)];
    });
    return el("div.steps", rows, last);
  }
}

/**
 * Returns the calls in the middle of each long stretch that ask nothing of a person.
 * @param {Step[]} all
 */
function foldable(all) {
  /** @type {Step[][]} */
  const stretches = [[]];
  for (const step of all) {
    const isQuiet = step.kind === "call" && !callsIn([step]).some(isOpen);
    if (isQuiet) stretches.at(-1)?.push(step);
    else stretches.push([]);
  }
  return new Set(
    stretches.flatMap((calls) => (calls.length > MANY ? calls.slice(ENDS, -ENDS) : [])),
  );
}

/**
 * @param {Step[]} all
 * @param {Scene} scene
 * @param {Child} [last] A row for the end.
 * @returns {Child}
 */
export function steps(all, scene, last) {
  return h(Steps, { all, scene, last });
}
