// The list of sessions, and the addresses that name them.

import { request } from "./api.js";
import { ago, button, byId, count, dotted, el } from "./dom.js";

/** @import { Key, Overview, Summary } from "./types.js" */

const PAGE = 50;
const MOST = 1000;

const list = byId("sessions", HTMLElement);
const search = byId("search", HTMLInputElement);
let limit = PAGE;
let asked = 0;
let drawn = "";

/** @param {Key} key */
export function hashOf({ app, user, id }) {
  return `#${new URLSearchParams({ app, user, id })}`;
}

/** @returns {Key | undefined} */
export function keyInAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const [app, user, id] = ["app", "user", "id"].map((name) => parts.get(name));
  return app && user && id ? { app, user, id } : undefined;
}

/** @param {Summary} session @param {boolean} current */
function entry(session, current) {
  const settled = session.status === "uncertain" ? "completed" : session.status;
  const status = session.in_doubt.length > 0 ? "uncertain" : (settled ?? "completed");
  const link = el(
    "a",
    "session",
    el("span", "title", session.title || session.id),
    el("span", "quiet", ago(session.updated_ms)),
    el("span", "quiet who", dotted(session.user, session.id)),
    session.hit && el("span", "quiet hit", session.hit.text),
    status !== "completed" && el("span", `badge ${status}`, status),
  );
  link.href = hashOf(session);
  if (current) link.ariaCurrent = "page";
  return link;
}

/** Reads the list, draws it, and resolves to it. Its user is null for an administrator. */
export async function refresh() {
  const number = ++asked;
  const query = new URLSearchParams({ limit: `${limit}`, search: search.value.trim() });
  /** @type {Overview} */
  const overview = await request(`sessions?${query}`);
  const { total, sessions } = overview;
  const open = keyInAddress();
  const look = JSON.stringify([open, total, sessions, sessions.map((it) => ago(it.updated_ms))]);
  if (number !== asked || look === drawn) return overview;

  drawn = look;
  list.replaceChildren(...sessions.map((it) => entry(it, !!open && hashOf(it) === hashOf(open))));
  if (total === 0) list.append(el("p", "quiet", search.value ? "None matches." : "None yet."));
  if (total > limit && limit < MOST) {
    const more = () => {
      limit += PAGE;
      void refresh();
    };
    list.append(button(count(total - limit, "older session"), "plain", more));
  }
  return overview;
}
