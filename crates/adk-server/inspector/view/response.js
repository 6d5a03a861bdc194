// The row of one model step, with its text under it.

import { button, el } from "./dom.js";
import { count, dollars, dotted } from "./format.js";
import { markdown } from "./markdown.js";
import { showRequest } from "./request.js";
import { row, timing } from "./row.js";
import { block, section } from "./text.js";

/** @import { Response } from "../types.js" */
/** @import { Scene } from "./row.js" */

/** Says what a model is writing, unless that is its text. @param {Response} draft */
function doing({ text, reasoning, calling }) {
  if (calling !== undefined) return `Writing a call ${calling.slice(-120)}`;
  return text ? "" : reasoning.slice(-120);
}

/** @param {Response} response @param {Scene} scene */
export function modelRow(response, scene) {
  const { key, agent, text, reasoning, reply, isCut } = response;
  const { session } = scene;
  const isDraft = !reply && !isCut;
  const trouble = reply?.rejected
    ? "rejected"
    : reply && reply.finish !== "stop" && reply.finish.replace("_", " ");
  const leftOut = reply?.left_out?.what.join(", ").replaceAll("_", " ");
  const { usage } = reply ?? {};
  const head = [
    el("b.name", agent ?? session.key.app),
    el("span.gist", isDraft ? doing(response) : dotted(reply?.model, !!reasoning && "reasoned")),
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
