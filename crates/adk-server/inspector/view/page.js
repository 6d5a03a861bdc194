// Lays out the page: the list, the heading, and the session or the inbox.

import { NEW } from "../state/address.js";
import { isOffline } from "../state/api.js";
import { changed } from "../state/changes.js";
import { attach, composer } from "./composer.js";
import { showDetails } from "./details.js";
import { close, dialog } from "./dialog.js";
import { button, el, icon, iconButton, isTouch } from "./dom.js";
import { count, dotted, spent } from "./format.js";
import { inbox } from "./inbox.js";
import { showList, sidebar } from "./sidebar.js";
import { signIn } from "./sign-in.js";
import { revealQuestions, thread } from "./thread.js";

/** @import { Conversation } from "../state/conversation.js" */
/** @import { Workspace } from "../state/workspace.js" */

/** Below this width the list is a drawer. `page.css` has the same number. */
const narrow = matchMedia("(max-width: 760px)");

/** What was on screen at the last drawing. @type {Conversation | undefined | null} */
let shown = null;

/** @param {Workspace} workspace */
function headingOf({ open }) {
  if (!open) return "Waiting for you";
  if (open.presence === "new") return "New session";
  if (open.presence === "missing" || open.presence === "forbidden") return "No such session";
  return open.log.title() ?? (open.presence === "found" ? open.key.id : "…");
}

/** @param {Workspace} workspace */
export function titleOf(workspace) {
  if (workspace.access !== "granted") return "adk inspector";
  const { total } = workspace.inbox;
  return `${total > 0 ? `(${total}) ` : ""}${headingOf(workspace).slice(0, 60)} · adk inspector`;
}

/** @param {Workspace} workspace */
function header(workspace) {
  const { open, inbox } = workspace;
  const session = open?.presence === "found" ? open : undefined;
  const asking = session?.log.questions().length ?? 0;
  const facts = session
    ? dotted(session.key.app, count(session.log.latest.number, "turn"), spent(session.log.usage))
    : !open && inbox.total > 0 && count(inbox.total, "session");
  const menu = {
    id: "menu",
    "aria-expanded": workspace.showsList,
    "data-waiting": inbox.total > 0,
  };
  return el(
    "header",
    iconButton("list", "Sessions", () => showList(workspace, true), menu),
    el(
      "div.heading",
      el("h1", { id: "title", tabindex: -1, dir: "auto" }, headingOf(workspace)),
      !!facts && el("p.quiet", { id: "totals" }, facts),
    ),
    asking > 0 &&
      button("attention.waiting", `${asking} to decide`, revealQuestions, { id: "attention" }),
    session &&
      button(
        "plain",
        [icon("info"), el("span.wide", "Details")],
        () => showDetails(session, workspace),
        {
          id: "details",
          "aria-label": "Details",
        },
      ),
  );
}

/** @param {Conversation} session @param {Workspace} workspace */
function welcome(session, { apps }) {
  const picker = el(
    "select",
    {
      id: "app",
      "aria-label": "App",
      value: session.key.app,
      onChange: ({ currentTarget }) => {
        session.key.app = currentTarget.value;
        changed();
      },
    },
    apps.map((app) => el("option", { value: app }, app)),
  );
  return el(
    "div.blank.welcome",
    el("h2", `Talk to ${session.key.app}`),
    el("p", "Each model step and tool call appears here. A run goes on if you close the page."),
    session.presence === "new" && apps.length > 1 && picker,
  );
}

/** @param {Conversation} session */
function missing({ key, presence }) {
  const why =
    presence === "missing" ? "It was deleted, or the link is wrong." : "It is not yours to read.";
  return el(
    "div.blank.missing",
    el(
      "h2",
      presence === "missing"
        ? `There is no session ${key.id}`
        : "This link is to another user's session",
    ),
    el("p", why),
    el("a.button", { href: NEW }, "Start a new session"),
  );
}

/** @param {Workspace} workspace */
function content(workspace) {
  const { open } = workspace;
  if (!open) return inbox(workspace);
  if (open.presence === "missing" || open.presence === "forbidden") return missing(open);
  if (open.presence === "loading") return el("div.blank");
  const isEmpty = !open.log.latest.input && open.log.latest.after.length === 0;
  return isEmpty ? welcome(open, workspace) : thread(open, workspace);
}

/**
 * Tells a screen reader when a run ends, and not each word that streams.
 * @param {Workspace} workspace
 */
function announcement({ open }) {
  const { ended } = open?.log.latest ?? {};
  const words = open?.isBusy
    ? "Working."
    : ended && `The turn's status is ${ended.status}. ${ended.text?.slice(0, 500) ?? ""}`;
  return el("p.unseen", { role: "status" }, words);
}

/**
 * A new view closes the dialog, and takes the keyboard unless that is busy with the list.
 * @param {Workspace} workspace
 */
function arrive({ open }) {
  if (open === shown) return;
  shown = open;
  close();
  queueMicrotask(() => {
    const isBrowsing = !narrow.matches && document.activeElement?.matches(".session:focus-visible");
    const place =
      (!isTouch() && document.getElementById("text")) || document.getElementById("title");
    if (!isBrowsing) place?.focus();
  });
}

/** @param {Workspace} workspace @param {KeyboardEvent} event */
export function pressed(workspace, event) {
  if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    showList(workspace, narrow.matches, "#search");
  } else if (event.key === "Escape" && workspace.showsList) {
    showList(workspace, false);
  } else if (
    event.key === "Escape" &&
    event.target instanceof Element &&
    event.target.closest("aside")
  ) {
    document.getElementById("text")?.focus();
  }
}

/** @param {Workspace} workspace */
export function page(workspace) {
  const { access, open } = workspace;
  const trouble = isOffline
    ? "The server cannot be reached. Trying again…"
    : workspace.trouble || open?.trouble;
  const banner = !!trouble && el("p.banner", { role: "alert" }, trouble);
  if (access !== "granted") shown = null;
  if (access === "unknown") return el("main.sign-in", banner);
  if (access !== "granted") return signIn(workspace);
  arrive(workspace);
  const writable =
    open && open.presence !== "missing" && open.presence !== "forbidden" ? open : undefined;
  const isCovered = workspace.showsList && narrow.matches;
  /** @param {DragEvent} event */
  const takesFiles = (event) => {
    const takes = !!writable && !!event.dataTransfer?.types.includes("Files");
    if (takes) event.preventDefault();
    return takes;
  };
  return el(
    `div.page.${isCovered ? "listing" : ""}`,
    button("skip", "Skip the list of sessions", () =>
      (document.getElementById("text") ?? document.getElementById("title"))?.focus(),
    ),
    sidebar(workspace),
    isCovered && el("div.backdrop", { onClick: () => showList(workspace, false) }),
    el(
      "main",
      {
        inert: isCovered,
        "data-home": "h1",
        onDragOver: takesFiles,
        onDrop: (event) =>
          takesFiles(event) && writable && attach(writable, event.dataTransfer?.files),
      },
      header(workspace),
      banner,
      content(workspace),
      writable && composer(writable),
      announcement(workspace),
    ),
    dialog(),
  );
}
