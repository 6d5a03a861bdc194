// Calls the server. Every path is relative, so the page also works under a proxy's prefix.

/** @import { Frame, Key } from "./types.js" */

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

/** @param {Key} key */
export function pathOf({ app, user, id }) {
  return ["apps", app, "users", user, "sessions", id].map(encodeURIComponent).join("/");
}

/**
 * Parses JSON, and keeps the digits of integers that a double would round.
 * @param {string} text
 */
export function parse(text) {
  /** @param {string} _ @param {unknown} value @param {{ source?: string }} [context] */
  const exact = (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source
      ? (JSON.rawJSON?.(context.source) ?? value)
      : value;
  return JSON.parse(text, exact);
}

/** @typedef {{ method?: string, body?: object, signal?: AbortSignal }} Options */

/** @param {string} path @param {string} accept @param {Options} options */
async function send(path, accept, { body, method = body ? "POST" : "GET", signal }) {
  const headers = new Headers({ accept, "content-type": "application/json" });
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, typeof detail === "string" ? detail : JSON.stringify(detail));
}

/** @param {string} path @param {Options} [options] */
export async function request(path, options = {}) {
  return parse(await (await send(path, "application/json", options)).text());
}

/** @param {string} path */
export async function bytes(path) {
  return (await send(path, "*/*", {})).blob();
}

/**
 * Reads server-sent events. An `EventSource` could neither post nor carry a token.
 * @param {string} path @param {Options} options
 * @returns {AsyncGenerator<Frame>}
 */
export async function* stream(path, options) {
  const { body } = await send(path, "text/event-stream", options);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) yield parse(line.slice(6));
  }
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return error.message;
  return error instanceof TypeError ? "The server cannot be reached." : String(error);
}
