// Offers the ways in which a person can end each kind of wait.

import { answer } from "./answers.js";
import { parse } from "./api.js";
import { el } from "./dom.js";
import { revealed } from "./text.js";

/** @import { Controls, Request } from "./types.js" */

/**
 * Returns the title of a wait's panel, and then its controls.
 * @param {Request} request @param {Controls["act"]} act
 * @returns {[string, ...HTMLElement[]]}
 */
export function waysOut(request, act) {
  const { id, name } = request.call;
  const deny = (label = "Deny") => answer(label, "deny", () => act("deny", { call: id }));
  const approve = (label = "Approve") =>
    answer(label, "approve primary", () => act("approve", { call: id }));
  switch (request.waits_for) {
    case "answer":
      return ["A question", deny("Decline"), ...answerControls(request, act)];
    case "job":
      return ["Waiting for a job's result", deny("Give up")];
    case "time":
      return ["Asleep", approve("Wake now")];
  }
  if (name === "adk.rehearsal") return ["Make all these calls?", deny(), approve()];
  const isInScript = id.includes(".") && !name.startsWith("adk.");
  const rehearse = answer("Rehearse the rest", "rehearse", () => act("resume", { rehearse: true }));
  return [`Run ${name}?`, ...(isInScript ? [rehearse] : []), deny(), approve()];
}

/** @param {Request} request @param {Controls["act"]} act */
function answerControls({ call, schema }, act) {
  const send = (/** @type {unknown} */ value) => act("answer", { call: call.id, answer: value });
  if (schema?.enum) {
    return schema.enum.map((option) => {
      const label = typeof option === "string" ? option : JSON.stringify(option);
      return answer(revealed(label), "option", () => send(option));
    });
  }
  const [field, isText] = [el("input", "reply-field"), schema?.type === "string"];
  field.ariaLabel = field.placeholder = isText ? "Your answer" : "Your answer, as JSON";
  field.title = JSON.stringify(schema);
  const submit = () => {
    try {
      send(isText ? field.value : parse(field.value));
    } catch {
      field.setCustomValidity("This is not JSON.");
      field.reportValidity();
    }
  };
  return [field, answer("Answer", "primary", submit)];
}
