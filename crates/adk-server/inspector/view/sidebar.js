// The list of sessions, with its search.

import { INBOX, NEW, addressOf } from "../state/address.js";
import { pathOf, token } from "../state/api.js";
import { changed } from "../state/changes.js";
import { MOST } from "../state/workspace.js";
import { button, el, icon, iconButton } from "./dom.js";
import { ago, count, dotted } from "./format.js";

/** @import { Workspace } from "../state/workspace.js" */
/** @import { Summary } from "../types.js" */

/** An id that nobody chose says nothing. */
const RANDOM = /^[0-9a-f-]{12,}$/;

/** Returns a word for a session that is not simply done, and its tone. @param {Summary} session */
function standing({ status, in_doubt, needs_person, due_ms, runs_elsewhere }) {
  if (status === "running" || runs_elsewhere) return ["running", "running"];
  if (status === "unfinished" && in_doubt.length === 0) return ["interrupted", ""];
  if (status === "parked") return [status, "failed"];
  if (in_doubt.length > 0) return ["uncertain", "uncertain"];
  if (needs_person) return ["waiting", "waiting"];
  if (status === "waiting") return ["paused", "paused"];
  if (status === "failed" && due_ms) return ["retrying", "paused"];
  return status === "completed" || status === "uncertain" ? [] : [status, status];
}

/**
 * Cuts a hit to the place of a word of the query, and marks that.
 * @param {string} text @param {string} query
 */
function excerpt(text, query) {
  const words = query
    .trim()
    .split(/\s+/)
    .sort((a, b) => b.length - a.length);
  const patterns = words.map((word) => new RegExp(word.replace(/[^\p{L}\p{N}]/gu, "."), "iu"));
  const match = patterns.map((pattern) => pattern.exec(text)).find(Boolean);
  if (!match) return text.slice(0, 160);
  const [start, end] = [match.index, match.index + match[0].length];
  const before =
    start > 30 ? `…${text.slice(start - 30, start).replace(/^\S*\s/, "")}` : text.slice(0, start);
  return [before, el("mark", match[0]), text.slice(end, end + 120)];
}

/** Follows a link even if it leads to where the page already is. @param {Workspace} workspace */
function revisit(workspace) {
  return (/** @type {MouseEvent} */ { currentTarget }) => {
    if (currentTarget instanceof HTMLAnchorElement && currentTarget.hash === location.hash) {
      workspace.navigate();
    }
  };
}

/** @param {Summary} session @param {Workspace} workspace */
function entry(session, workspace) {
  const { title, id, user, app, hit } = session;
  const [status, tone] = standing(session);
  const props = {
    key: pathOf(session),
    href: addressOf(session, hit?.seq),
    "aria-current": pathOf(session) === workspace.open?.path ? "page" : undefined,
    onClick: revisit(workspace),
  };
  const owner = user !== (workspace.recent.user ?? "local") && user;
  return el(
    "a.session",
    props,
    el("span.title", { dir: "auto" }, title || id),
    el(
      "span.quiet.who",
      dotted(
        ago(session.updated_ms),
        workspace.apps.length > 1 && app,
        owner,
        !!title && !RANDOM.test(id) && id,
      ),
    ),
    !!status && el(`span.badge.${tone}`, status),
    hit && el("span.quiet.hit", excerpt(hit.text, workspace.query)),
  );
}

/** The arrow keys move through the search and the sessions. @param {KeyboardEvent} event */
function moved(event) {
  const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
  const stops = [...document.querySelectorAll("#search, .session")];
  const index = stops.findIndex((stop) => stop === event.target);
  const next = stops[index + step];
  if (step === 0 || index < 0 || !(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

/**
 * Opens or closes the list on a narrow screen.
 * @param {Workspace} workspace @param {boolean} shows
 */
export function showList(workspace, shows, focus = shows ? "aside .close" : "#menu") {
  workspace.showsList = shows;
  changed();
  // The drawing that was just asked for comes first.
  requestAnimationFrame(() => {
    const element = document.querySelector(focus);
    if (element instanceof HTMLElement) element.focus();
  });
}

/** @param {Workspace} workspace */
export function sidebar(workspace) {
  const [sessions, more] = workspace.listed();
  const { inbox, query, found, recent } = workspace;
  const onClick = revisit(workspace);
  const none = !query.trim() ? "No sessions yet." : found ? "Nothing was found." : "Searching…";
  return el(
    "aside",
    { onKeyDown: moved, "data-home": "#search" },
    el(
      "header",
      el("img", { src: "inspector/icon.svg", alt: "", width: 22, height: 22 }),
      el("span.brand", el("b", "adk"), " inspector"),
      el(
        "a.button",
        { id: "new", href: NEW, onClick, "aria-label": "New session" },
        icon("plus"),
        "New",
      ),
      iconButton("close", "Close the list", () => showList(workspace, false)),
    ),
    el("input", {
      id: "search",
      type: "search",
      placeholder: "Search what was said",
      "aria-label": "Search sessions",
      "aria-keyshortcuts": "Control+K",
      autocomplete: "off",
      value: query,
      onInput: ({ currentTarget }) => workspace.search(currentTarget.value),
    }),
    el(
      "a.inbox-link",
      { id: "inbox", href: INBOX, onClick, "aria-current": workspace.open ? undefined : "page" },
      icon("inbox"),
      el("span.title", "Waiting for you"),
      inbox.total > 0 && el("span.badge.waiting", inbox.total.toLocaleString()),
    ),
    el(
      "nav",
      { id: "sessions", "aria-label": "Sessions" },
      sessions.map((session) => entry(session, workspace)),
      sessions.length === 0 && el("p.quiet", none),
      more > 0 &&
        (workspace.limit < MOST
          ? button("plain.older", count(more, "more session"), () => workspace.showOlder())
          : el("p.quiet", `Search to find the other ${count(more, "session")}.`)),
    ),
    !!token.get() &&
      el(
        "footer",
        el("span.quiet", { id: "caller" }, `Signed in as ${recent.user ?? "an administrator"}`),
        button("plain", "Sign out", () => workspace.signOut(), { id: "sign-out" }),
      ),
  );
}
