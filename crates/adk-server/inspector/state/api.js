// Calls the server. Every path is relative, so the page also works under a proxy's prefix.

import { changed } from "./changes.js";
import { parse } from "./json.js";

/** @import { Frame, Key, SessionFile } from "../types.js" */

/** A request that failed. Its status is 0 if it got no answer. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function statusOf(error) {
  return error instanceof Refusal ? error.status : undefined;
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** Whether the latest request got no answer. */
export let isOffline = false;

/** @param {boolean} value */
function setOffline(value) {
  if (value !== isOffline) changed();
  isOffline = value;
}

/** @param {Key} key */
export function pathOf({ app, user, id }) {
  return ["apps", app, "users", user, "sessions", id].map(encodeURIComponent).join("/");
}

/** @param {string} session @param {SessionFile} file */
export function pathOfFile(session, { name, sha256 }) {
  return `${session}/files/${encodeURIComponent(name)}?sha256=${sha256}`;
}

/** Returns twelve random digits. `randomUUID` is missing on a page without TLS. */
export function randomId() {
  const bytes = [...crypto.getRandomValues(new Uint8Array(6))];
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @typedef {{ method?: string, body?: object, key?: string, signal?: AbortSignal }} Options */

/** @param {string} path @param {string} accept @param {Options} options */
async function send(path, accept, { body, method = body ? "POST" : "GET", key, signal }) {
  const headers = new Headers({ accept });
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  if (key) headers.set("idempotency-key", key);
  if (!(body instanceof Blob)) headers.set("content-type", "application/json");
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(path, { method, headers, signal, body: content }).catch((error) => {
    if (signal?.aborted) throw error;
  });
  // These two are a proxy's word that the server behind it is gone.
  const isAnswered = response !== undefined && ![502, 504].includes(response.status);
  setOffline(!isAnswered);
  if (!isAnswered) throw new Refusal(0, "");
  if (response.ok) return response;
  const { detail = response.statusText } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, typeof detail === "string" ? detail : JSON.stringify(detail));
}

/** @param {string} path @param {Options} [options] */
export async function request(path, options = {}) {
  const response = await send(path, "application/json", options);
  return parse(await response.text().catch(() => Promise.reject(new Refusal(0, ""))));
}

/** @param {string} path */
export async function bytes(path) {
  return (await send(path, "*/*", {})).blob();
}

/**
 * Reads server-sent events. An `EventSource` could not carry a token.
 * @param {string} path @param {AbortSignal} signal
 * @returns {AsyncGenerator<Frame>}
 */
export async function* stream(path, signal) {
  const { body } = await send(path, "text/event-stream", { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = read.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (signal.aborted) return;
      if (line.startsWith("data: ")) yield parse(line.slice(6));
    }
  }
}
