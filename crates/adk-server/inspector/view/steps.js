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
import { parallelGroups } from "../state/time.js";
import { Component, h } from "../vendor/preact.js";
import { asked, gist, nameOf, returned, standing } from "./call.js";
import { button, el } from "./dom.js";
import { attachments } from "./files.js";
import { count } from "./format.js";
import { question } from "./question.js";
import { modelRow } from "./response.js";
import { row, timing } from "./row.js";
import { block, data } from "./text.js";

/** @import { Call, Handoff, Note, Step } from "../types.js" */
/** @import { Scene } from "./row.js" */
/** @import { Child } from "../vendor/preact.js" */

/** Of more calls in a row than this, only the first and the last few are drawn at first. */
const MANY = 40;
const ENDS = 10;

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
  const { receipt, children, began } = call;
  const [words, tone] = standing(call, isLive);
  const isRunning = isLive && isUnderWay(call);
  const to = isRunning
    ? now
    : receipt?.status === "interrupted"
      ? undefined
      : call.stopped?.time_ms;
  const head = [
    el("b.name", nameOf(call)),
    el(
      `span.gist.${isRunning && news(call) ? "news" : "given"}`,
      (isRunning && news(call)) || gist(call),
    ),
    !!words && el(`span.badge.${tone}`, words),
    began && to !== undefined && timing(scene, began.time_ms, to),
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
  // What a Task has made should not have to be looked for.
  const instead = () => {
    const made = callsIn(children).flatMap((it) => it.receipt?.result.files ?? []);
    const latest = new Map(made.map((file) => [file.name, file]));
    for (const { name } of files) latest.delete(name);
    return attachments(session.path, [...latest.values()], []);
  };
  return row(call.key, { classes, head, body, instead, below, opensFor: reason });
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

/** @typedef {{ all: Step[], scene: Scene, last?: Child }} StepsProps */

/** @extends {Component<StepsProps>} */
class Steps extends Component {
  showsAll = false;

  render() {
    const { all, scene, last } = this.props;
    const groups = parallelGroups(all, scene.isLive);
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
      if (step.kind === "model") {
        return step.reply && !step.reply.model && !step.text ? [] : modelRow(step, scene);
      }
      if (step.kind === "handoff") return handoffRow(step, scene);
      if (step.kind === "note") return noteRow(step, scene);
      if (step.kind === "steer") {
        return el("div.said.steer", { key: step.key }, block(step.text, "words"));
      }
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
