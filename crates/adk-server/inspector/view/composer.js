// The box in which a message is written, with its files and the messages that are queued.

import { callsIn, isListed, isUnderWay, isWaiting, toolOf } from "../state/calls.js";
import { changed } from "../state/changes.js";
import { COMPOSER } from "../state/conversation.js";
import { MAX_FILES } from "../state/draft.js";
import { joined } from "../state/log.js";
import { choose } from "./dialog.js";
import { button, el, icon, iconButton, isTouch, problem } from "./dom.js";
import { count, size } from "./format.js";
import { revealed } from "./text.js";
import { scrollToEnd } from "./thread.js";

/** @import { Conversation } from "../state/conversation.js" */

/** The most that the server takes as a clarification. */
const STEER_CHARS = 2000;

/** @param {Conversation} session @param {FileList | null | undefined} files */
export function attach(session, files) {
  if (!files || session.acting.has(COMPOSER)) return;
  if (session.draft.files.length + files.length > MAX_FILES) {
    return session.complain(COMPOSER, `A message can have at most ${MAX_FILES} files.`);
  }
  for (const file of files) session.draft.attach(file.name, file);
  session.forgetProblem();
}

/**
 * Sends the draft as a new turn, once it is clear what becomes of the calls that wait.
 * @param {Conversation} session
 */
async function send(session) {
  const { draft, log } = session;
  const calls = callsIn(log.latest.steps);
  const asking = calls.filter((call) => isWaiting(call) && !isListed(call));
  // A workflow that waits for a doubt to be settled has no question of its own.
  const isHeld = asking.length === 0 && log.latest.ended?.status === "waiting";
  const waiting = isHeld ? calls.filter((call) => !call.caller && !call.receipt) : asking;
  const [first] = waiting;
  if (!first) return session.send();

  const { waits_for, schema } = first.question ?? {};
  const isOne = waiting.length === 1;
  const mayAnswer =
    isOne &&
    waits_for === "answer" &&
    schema?.type === "string" &&
    !schema.enum &&
    draft.files.length === 0;
  const them = isOne ? "it" : "them";
  const canKeep = !isHeld && log.latest.ended?.status === "waiting";
  const choice = await choose(
    isOne
      ? `${revealed(toolOf(first))} is still waiting`
      : `${count(waiting.length, "call")} are still waiting`,
    `A new message drops ${them}${canKeep ? `, unless you keep ${them} waiting to decide later` : ""}.`,
    {
      drop: `Drop ${them} and send`,
      ...(canKeep && { keep: `Keep ${them} and send` }),
      ...(mayAnswer && { reply: "Send as the answer" }),
    },
  );
  if (choice === "reply") {
    if (await session.decide(COMPOSER, "answer", { call: first.call.id, answer: draft.text })) {
      draft.clear();
    }
  } else if (choice) {
    await session.send({ keep_waiting: choice === "keep" });
  }
}

/**
 * @param {Conversation} session
 * @param {boolean} queues Whether it waits for the running turn to end.
 */
function submit(session, queues) {
  const { draft, isBusy } = session;
  if (draft.isEmpty) return;
  scrollToEnd();
  if (!isBusy) {
    void send(session);
  } else if (draft.files.length > 0) {
    session.complain(COMPOSER, "Files can be sent once this turn has ended.");
  } else if (queues || !canSteer(session)) {
    void session.send({ queue: true });
  } else if ([...draft.text].length > STEER_CHARS) {
    session.complain(
      COMPOSER,
      `A clarification has at most ${count(STEER_CHARS, "character")}. Queue this instead.`,
    );
  } else {
    void session.steer();
  }
}

/** A workflow has no model that could read a clarification. @param {Conversation} session */
function canSteer({ isBusy, log }) {
  return isBusy && !log.latest.input?.workflow;
}

/** @param {Conversation} session */
function queued(session) {
  return session.queue.map(({ key, message }) =>
    el(
      "div.queued",
      { key },
      el("span.badge", "queued"),
      el("span.gist", joined(message, "text").slice(0, 300)),
      iconButton("close", "Withdraw this message", () => void session.unqueue(key)),
    ),
  );
}

/** @param {Conversation} session */
function cancelling(session) {
  const stop = button("link.stop", "Stop it now", () => void session.cancel(true));
  const isHeld =
    session.isBusy && session.isCancelling && callsIn(session.log.latest.steps).some(isUnderWay);
  return (
    isHeld &&
    el(
      "p.hint",
      "The run ends once its tool has finished. ",
      stop,
      ", and its effect may be uncertain.",
    )
  );
}

/** @param {Conversation} session */
export function composer(session) {
  const { draft, isBusy } = session;
  const isSending = session.acting.has(COMPOSER);
  const detach = (/** @type {string} */ name) => () => {
    if (!isSending) draft.detach(name);
    session.forgetProblem();
  };
  const chips = draft.files.map(({ name, content }) =>
    el(
      "span.chip",
      { key: name },
      icon("file"),
      el("span.name", revealed(name)),
      el("span.quiet", size(content.size)),
      iconButton("close", `Remove ${name}`, detach(name)),
    ),
  );
  const text = el("textarea", {
    id: "text",
    rows: draft.text.split("\n", 10).length,
    dir: "auto",
    value: draft.text,
    "aria-label": "Message",
    placeholder: canSteer(session)
      ? "Steer this turn"
      : `Message ${session.log.nextAgent ?? session.key.app}`,
    onInput: ({ currentTarget }) => {
      session.draft.text = currentTarget.value;
      if (session.problemAt(COMPOSER)) session.forgetProblem();
      changed();
    },
    onKeyDown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || isTouch()) return;
      event.preventDefault();
      if (!event.repeat) submit(session, event.altKey);
    },
    // A spreadsheet puts a picture of the copied cells beside their text.
    onPaste: ({ clipboardData }) =>
      clipboardData?.types.includes("text/html") || attach(session, clipboardData?.files),
  });
  const picker = el("input", {
    id: "files",
    type: "file",
    multiple: true,
    hidden: true,
    onChange: ({ currentTarget }) => {
      attach(session, currentTarget.files);
      currentTarget.value = "";
    },
  });
  const busyVerb = canSteer(session) ? "Steer" : "Queue";
  const usual = isBusy ? busyVerb : "Send";
  const verb = isSending && draft.files.length > 0 ? "Uploading…" : usual;
  return el(
    "div.composer.column",
    { "data-home": "textarea" },
    queued(session),
    cancelling(session),
    problem(session.problemAt(COMPOSER)),
    el(
      "div.box",
      chips.length > 0 && el("div.files", chips),
      iconButton("attach", "Attach files", () => document.getElementById("files")?.click()),
      picker,
      text,
      el(
        "div.pair",
        isBusy && button("", "Cancel", () => void session.cancel(), { id: "cancel" }),
        canSteer(session) &&
          !draft.isEmpty &&
          button("", "Queue", () => submit(session, true), {
            id: "queue",
            title: "Send it when this turn has ended",
          }),
        button("primary", verb, () => submit(session, false), {
          id: "send",
          "aria-disabled": draft.isEmpty || isSending,
        }),
      ),
    ),
  );
}
