// The part of the address that names what the page shows.

/** @import { Key } from "../types.js" */

export const NEW = "#";
export const INBOX = "#waiting";

/** @param {Key} key @param {number} [at] The position of an event to scroll to. */
export function addressOf({ app, user, id }, at) {
  return `#${new URLSearchParams({ app, user, id, ...(at ? { at: `${at}` } : {}) })}`;
}

/** @returns {{ key: Key, at: number } | undefined} */
export function sessionInAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const [app, user, id] = ["app", "user", "id"].map((name) => parts.get(name));
  return app && user && id ? { key: { app, user, id }, at: Number(parts.get("at")) } : undefined;
}
