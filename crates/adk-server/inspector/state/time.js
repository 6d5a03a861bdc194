// The time of a turn: how long its runs worked, and which calls ran at once.

import { isUnderWay } from "./calls.js";

/** @import { Call, Entry, Step, Turn } from "../types.js" */

/** These may come long after a run has died. */
const UNTIMED = ["allowed", "settled", "detached", "files", "forked", "carried", "state"];

/**
 * Brings the stretches in which runs worked on a turn up to an event.
 * @param {Turn} turn @param {Entry} event
 */
export function extendRuns(turn, event) {
  const { type, time_ms } = event;
  const run = turn.runs.at(-1);
  if (type === "resumed") turn.runs.push({ from: time_ms, to: time_ms });
  if (!run || type === "resumed" || UNTIMED.includes(type) || !time_ms) return;
  // What a later run finds out about one that died is no part of that one's time.
  run.isOver ||= type === "claimed" || (type === "ended" && event.reason === "abandoned");
  if (!run.isOver && !(type === "receipt" && event.status === "interrupted")) run.to = time_ms;
  run.isOver ||= type === "ended" && !event.branch;
}

/**
 * Returns how long runs had worked on a turn by `time`. Waiting for a person does not count.
 * @param {Turn} turn @param {number} time @param {boolean} isRunning Whether the latest run goes on.
 */
export function elapsed({ runs }, time, isRunning) {
  return runs.reduce((sum, { from, to }, index) => {
    const end = isRunning && index === runs.length - 1 ? time : Math.min(to, time);
    return sum + Math.max(0, end - from);
  }, 0);
}

/**
 * Finds the calls that ran beside their neighbours. Positions in the log show an overlap that is
 * shorter than a tick of the clock.
 * @param {Step[]} steps @param {boolean} isLive
 * @returns {Map<Step, Call[]>} The group of each.
 */
export function parallelGroups(steps, isLive) {
  const groups = new Map();
  /** @type {Call[]} */
  let group = [];
  let [start, end] = [0, 0];
  for (const step of steps) {
    if (step.kind !== "call" || !step.began) continue;
    const from = step.began.seq;
    const to = step.stopped?.seq ?? (isLive && isUnderWay(step) ? Infinity : from);
    if (from > end || to < start) [group, start, end] = [[], from, to];
    group.push(step);
    end = Math.max(end, to);
    if (group.length > 1) for (const call of group.slice(-2)) groups.set(call, group);
  }
  return groups;
}
