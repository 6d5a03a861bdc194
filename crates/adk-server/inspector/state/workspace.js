// Who is signed in, the lists of sessions, and which one is on screen.

import { INBOX, NEW, addressOf, sessionInAddress } from "./address.js";
import { pathOf, randomId, request, statusOf, token } from "./api.js";
import { changed } from "./changes.js";
import { Conversation } from "./conversation.js";
import { explain } from "./wording.js";

/** @import { Key, Overview, Summary } from "../types.js" */

const PAGE = 50;
const INBOX_PAGE = 10;
/** The most sessions that the server lists at once. */
export const MOST = 1000;
/** How many sessions that are not on screen keep their logs. */
const KEPT = 20;

/** @type {Overview} */
const NOTHING = { user: null, total: 0, sessions: [] };

export class Workspace {
  /** @type {"unknown" | "granted" | "needs token" | "wrong token"} */
  access = "unknown";
  /** Why the lists cannot be read just now. */
  trouble = "";
  /** @type {string[]} */
  apps = [];
  recent = NOTHING;
  /** The sessions that need a person. */
  inbox = NOTHING;
  query = "";
  /** What the server found for the query. @type {Overview | undefined} */
  found;
  limit = PAGE;
  inboxLimit = INBOX_PAGE;
  /** The session on screen. Without one, the inbox is. @type {Conversation | undefined} */
  open;
  /** The position of the event that the address asks for. */
  at = 0;
  /** Whether a narrow screen shows the list of sessions. */
  showsList = false;
  /** @type {Map<string, Conversation>} */
  #conversations = new Map();
  /** The session that the next first message makes. @type {Conversation | undefined} */
  #fresh;
  #asked = 0;
  #answered = 0;
  #searchTimer = 0;

  /** Reads the lists again, which also shows whether the server is there, and who calls. */
  async refresh() {
    const number = ++this.#asked;
    const list = (/** @type {Record<string, string>} */ query) =>
      request(`sessions?${new URLSearchParams(query)}`);
    try {
      if (this.apps.length === 0) this.apps = await request("list-apps");
      const [recent, inbox] = await Promise.all([
        list({ limit: `${this.limit}` }),
        list({ limit: `${this.inboxLimit}`, needs_person: "true" }),
      ]);
      if (number < this.#answered) return;
      this.#answered = number;
      if (!this.#admit(recent.user)) return;
      [this.recent, this.inbox, this.trouble] = [recent, inbox, ""];
      if (this.access !== "granted") this.#enter();
      if (!this.open) await this.#readInbox();
    } catch (error) {
      if (statusOf(error) === 401) this.#lock();
      else this.trouble = statusOf(error) === 0 ? "" : explain(error);
    }
    changed();
  }

  /**
   * Starts afresh if the caller is not the one whose sessions and drafts this tab has.
   * @param {string | null} user
   */
  #admit(user) {
    const [former, caller, secret] = [
      sessionStorage.getItem("caller"),
      JSON.stringify(user),
      token.get(),
    ];
    const isSame = former === null || former === caller;
    if (!isSame) this.signOut();
    if (secret) token.set(secret);
    sessionStorage.setItem("caller", caller);
    return isSame;
  }

  #enter() {
    this.access = "granted";
    this.navigate();
  }

  /** Takes everything off the screen until someone has signed in. */
  #lock() {
    this.access = token.get() ? "wrong token" : "needs token";
    this.open?.watch(false);
  }

  /** @param {string} secret */
  signIn(secret) {
    token.set(secret);
    return this.refresh();
  }

  signOut() {
    this.access = "unknown";
    this.open?.watch(false);
    this.#answered = Infinity;
    changed();
    sessionStorage.clear();
    history.replaceState(null, "", location.pathname);
    location.reload();
  }

  /** Shows what the address names. */
  navigate() {
    if (this.access !== "granted") return;
    const named = sessionInAddress();
    this.open?.watch(false);
    if (location.hash === INBOX) this.open = undefined;
    else {
      this.open = named ? this.conversation(named.key) : (this.#fresh ??= this.#newConversation());
    }
    [this.at, this.showsList] = [named?.at ?? 0, false];
    this.open?.watch(!document.hidden);
    if (!this.open) void this.refresh();
    changed();
  }

  /** @param {Key} key */
  conversation({ app, user, id }) {
    const key = { app, user, id };
    const conversation =
      this.#conversations.get(pathOf(key)) ?? new Conversation(key, false, this.#acted);
    this.#conversations.delete(conversation.path);
    this.#conversations.set(conversation.path, conversation);
    for (const [path, old] of [...this.#conversations].slice(0, -KEPT - this.inboxLimit)) {
      if (old.draft.files.length === 0) this.#conversations.delete(path);
    }
    return conversation;
  }

  #newConversation() {
    const key = { app: this.apps[0] ?? "", user: this.recent.user ?? "local", id: randomId() };
    return new Conversation(key, true, this.#acted);
  }

  /**
   * A new session gets its address only once it exists, so that any other address is a missing one.
   */
  #acted = () => {
    const fresh = this.#fresh;
    if (fresh?.presence === "found") {
      this.#conversations.set(fresh.path, fresh);
      this.#fresh = undefined;
      fresh.draft.moveTo(fresh.path);
      if (fresh === this.open) history.replaceState(null, "", addressOf(fresh.key));
    }
    void this.refresh();
  };

  /** @param {Conversation} conversation @param {string} place */
  async delete(conversation, place) {
    if (!(await conversation.delete(place))) return false;
    conversation.draft.clear();
    this.#conversations.delete(conversation.path);
    this.search(this.query);
    location.replace(NEW);
    return true;
  }

  /** One at a time, so that a click finds a free connection. */
  async #readInbox() {
    for (const summary of this.inbox.sessions) {
      const conversation = this.conversation(summary);
      if (conversation.log.position < summary.events) await conversation.read();
    }
  }

  showOlder() {
    this.limit = Math.min(MOST, this.limit + PAGE);
    void (this.query.trim() ? this.#search() : this.refresh());
  }

  showMoreWaiting() {
    this.inboxLimit = Math.min(MOST, this.inboxLimit + INBOX_PAGE);
    void this.refresh();
  }

  /** @param {string} query */
  search(query) {
    this.query = query;
    clearTimeout(this.#searchTimer);
    if (query.trim()) this.#searchTimer = setTimeout(() => void this.#search(), 150);
    else this.found = undefined;
    changed();
  }

  async #search() {
    const { query, limit } = this;
    try {
      const found = await request(
        `sessions?${new URLSearchParams({ limit: `${limit}`, search: query.trim() })}`,
      );
      if (query === this.query) this.found = found;
    } catch (error) {
      this.trouble = statusOf(error) === 0 ? "" : explain(error);
    }
    changed();
  }

  /**
   * Returns the sessions to list, and how many more there are. The server finds whole words, so
   * the titles that are here already are also searched for a word that is half typed.
   * @returns {[Summary[], number]}
   */
  listed() {
    const { recent, found = NOTHING } = this;
    const typed = this.query.trim().toLowerCase();
    if (!typed) return [recent.sessions, recent.total - recent.sessions.length];
    const hits = new Map(found.sessions.map((session) => [pathOf(session), session.hit]));
    const known = new Map([...found.sessions, ...recent.sessions].map((it) => [pathOf(it), it]));
    const titled = recent.sessions.filter(({ title }) => title?.toLowerCase().includes(typed));
    const paths = [...new Set([...titled.map(pathOf), ...hits.keys()])];
    const sessions = paths.flatMap((path) => known.get(path) ?? []);
    return [
      sessions.map((it) => ({ ...it, hit: hits.get(pathOf(it)) })),
      found.total - found.sessions.length,
    ];
  }
}
