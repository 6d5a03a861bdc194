// Puts a call to a person: for approval, for an answer, or to say whether it took effect.

import {
  REHEARSAL,
  argumentsOf,
  isOpen,
  isPause,
  isWaiting,
  ownPauses,
  toolOf,
} from "../state/calls.js";
import { isObject } from "../state/json.js";
import { sentence } from "../state/wording.js";
import { Component, h } from "../vendor/preact.js";
import { answer, rest } from "./answers.js";
import { button, el, problem } from "./dom.js";
import { form, optionLabel } from "./form.js";
import { count, moment } from "./format.js";
import { WHOLE, fields, revealed } from "./text.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Call, Request } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/** The reason of a call whose tool always asks. A standing approval covers no other. */
const DECLARED = "the tool needs approval";

/** @typedef {{ call: Call, session: Conversation }} QuestionProps */

/** @extends {Component<QuestionProps>} */
class Question extends Component {
  /** @type {"" | "edit" | "reason" | "allow"} */
  mode = "";

  componentDidMount() {
    rest();
  }

  componentWillUnmount() {
    rest();
  }

  /** @param {Question["mode"]} mode */
  #enter(mode) {
    this.mode = mode;
    this.props.session.forgetProblem();
    this.forceUpdate();
  }

  /** @param {"approve" | "deny" | "answer"} route @param {object} [more] */
  #decide(route, more) {
    const { call, session } = this.props;
    return session.decide(call.key, route, { call: call.call.id, ...more });
  }

  /** @param {object} body */
  #resume(body) {
    return this.props.session.decide(this.props.call.key, "resume", body);
  }

  render() {
    const { call, session } = this.props;
    const request = isWaiting(call) ? call.question : undefined;
    const [title, why, ...content] = request ? this.#wait(request) : this.#doubt();
    const deadline = request?.waits_for !== "time" && request?.deadline_ms;
    const tone = !request
      ? "uncertain"
      : ["job", "time"].includes(request.waits_for ?? "")
        ? "paused"
        : "waiting";
    return el(
      `div.question.${tone}`,
      {
        role: "group",
        "aria-label": title,
        "aria-busy": session.acting.has(call.key),
        "data-home": ".actions button",
        onKeyDown: ({ key }) => key === "Escape" && this.#enter(""),
      },
      el("b.title", title),
      !!why && el("p.why", { dir: "auto" }, revealed(why)),
      !!deadline && el("p.quiet", `It stops waiting at ${moment(deadline)}.`),
      content,
      problem(session.problemAt(call.key)),
    );
  }

  /** @param {Request} request @returns {[string, string, ...Child[]]} */
  #wait(request) {
    const { call } = this.props;
    const { reason, schema = {}, deadline_ms = 0 } = request;
    const tool = revealed(toolOf(call));
    // What a tool asks makes sense only with what it was asked to do.
    const isOwn = call.caller && ownPauses(call.caller).includes(call) && tool !== "ask_user";
    const context = isOwn && call.caller && fields(argumentsOf(call.caller), WHOLE);
    const deny = (/** @type {string} */ label) => answer("deny", label, () => this.#decide("deny"));
    const reply = (/** @type {unknown} */ value) => this.#decide("answer", { answer: value });
    const replyForm = (/** @type {string} */ label, /** @type {Child} */ beside) =>
      form({ schema, label, verb: "Answer", beside, submit: reply });
    switch (request.waits_for) {
      case "time": {
        const wake = answer("approve", "Wake now", () => this.#decide("approve"));
        return [`Asleep until ${moment(deadline_ms)}`, "", actions([], deny("Call off"), wake)];
      }
      case "job": {
        const byHand = this.#option("edit", "Give its result");
        const controls = this.mode
          ? replyForm("The result", this.#back())
          : actions([byHand], deny("Give up"));
        return [`${tool} waits for a job`, sentence(reason), context, controls];
      }
      case "answer": {
        const options = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
        const buttons = options?.map((it) => answer("option", optionLabel(it), () => reply(it)));
        const controls = buttons
          ? actions(buttons, deny("Decline"))
          : replyForm("Your answer", deny("Decline"));
        return [
          tool === "ask_user" ? "A question for you" : `${tool} asks`,
          reason,
          context,
          controls,
        ];
      }
    }
    if (call.call.name === REHEARSAL) {
      return [
        "Let the script make these calls?",
        sentence(reason),
        listedCalls(call),
        this.#approval(request),
      ];
    }
    if (isPause(call)) return [`${tool} asks`, reason, context, this.#approval(request)];
    const given = this.mode !== "edit" && fields(argumentsOf(call), WHOLE);
    return [
      `Run ${tool}?`,
      reason === DECLARED ? "" : sentence(reason),
      given,
      this.#approval(request),
    ];
  }

  /** @param {Request} request */
  #approval({ schema, reason }) {
    const { call, session } = this.props;
    const beside = this.#back();
    if (this.mode === "edit" && schema) {
      const submit = (/** @type {unknown} */ edited) =>
        this.#decide("approve", { arguments: edited });
      const value = argumentsOf(call);
      return form({
        schema,
        value,
        label: "Arguments",
        verb: "Approve as edited",
        beside,
        submit,
        takesFocus: true,
      });
    }
    if (this.mode === "reason") {
      const submit = (/** @type {unknown} */ why) =>
        this.#decide("deny", why ? { reason: why } : {});
      const label = "Tell the model why, or what to do instead";
      return form({
        schema: { type: "string" },
        label,
        verb: "Deny",
        beside,
        submit,
        takesFocus: true,
      });
    }
    if (this.mode === "allow") {
      const allow = (/** @type {string} */ covers) =>
        answer(`allow-${covers}`, `In this ${covers}`, () =>
          this.#resume({ allow: { [call.call.name]: covers } }),
        );
      return [
        el("p", `Run this call, and let ${revealed(call.call.name)} run without asking:`),
        actions([beside], allow("turn"), allow("session")),
      ];
    }
    // These two need the session for a run of their own.
    const isFree = !session.isBusy;
    const isInScript =
      !isPause(call) &&
      call.caller?.suspended &&
      call.call.id.includes(".") &&
      call.caller.call.name !== "call_tool";
    const canStand = reason === DECLARED && call.turn === session.log.latest;
    return actions(
      [
        !!schema && this.#option("edit", "Edit"),
        this.#option("reason", "Deny with a reason"),
        isFree && canStand && this.#option("allow", "Always allow"),
        isFree &&
          !!isInScript &&
          answer("rehearse.plain", "Preview the rest", () => this.#resume({ rehearse: true })),
      ],
      answer("deny", "Deny", () => this.#decide("deny")),
      answer("approve.primary", "Approve", () => this.#decide("approve")),
    );
  }

  /** @returns {[string, string, ...Child[]]} */
  #doubt() {
    const { call, session } = this.props;
    const settle = (/** @type {boolean} */ happened) => () =>
      this.#resume({ settle: { [call.call.id]: happened } });
    const why = !call.receipt
      ? "Its process stopped before a result came. Check, and the model will be told."
      : call.receipt.uncertain
        ? "It was started, and nobody knows how it ended. Check, and the model will be told."
        : "It reported success, but a check could not find its effect.";
    const controls = session.isBusy
      ? el("p.quiet", "You can say so once the run has ended.")
      : actions(
          [],
          answer("not-happened", "It did not", settle(false)),
          answer("happened", "It happened", settle(true)),
        );
    return [
      `Did ${revealed(call.call.name)} take effect?`,
      why,
      fields(argumentsOf(call)),
      controls,
    ];
  }

  /** @param {Question["mode"]} mode @param {string} label */
  #option(mode, label) {
    return button(`plain.${mode}`, label, () => this.#enter(mode));
  }

  #back() {
    return button("back", "Back", () => this.#enter(""));
  }
}

/**
 * The pair stays on one line, however narrow the screen.
 * @param {Child[]} options @param {...Child} pair
 */
function actions(options, ...pair) {
  return el(
    "div.actions",
    options.length > 0 && el("div.options", options),
    el("div.pair", ...pair),
  );
}

/** Shows the calls that a rehearsal found. @param {Call} rehearsal */
export function listedCalls(rehearsal) {
  const given = argumentsOf(rehearsal);
  /** @type {{ tool: string, arguments: unknown }[]} */
  const calls = isObject(given) && Array.isArray(given.calls) ? given.calls : [];
  const items = calls.map((it) =>
    el("li", el("b", revealed(it.tool)), fields(it.arguments, WHOLE)),
  );
  return el("ol.listed", { "aria-label": count(calls.length, "call") }, items);
}

/**
 * Returns the panel of a call that waits or is in doubt.
 * @param {Call} call @param {Conversation} session
 */
export function question(call, session) {
  const key = `${call.key} ${isWaiting(call) ? call.question?.seq : "doubt"}`;
  return isOpen(call) && h(Question, { key, call, session });
}
