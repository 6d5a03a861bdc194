// Ties the page together: signing in, the open session, its heading and the composer.

import { Refusal, explain, pathOf, request, token } from "./api.js";
import { Conversation } from "./conversation.js";
import { byId, count, dollars, dotted } from "./dom.js";
import { showFilesOf } from "./files.js";
import { hashOf, keyInAddress, refresh } from "./sessions.js";

const node = (/** @type {string} */ id) => byId(id, HTMLElement);
const apps = byId("app", HTMLSelectElement);
const text = byId("text", HTMLTextAreaElement);
const signIn = byId("sign-in", HTMLDialogElement);
const scroll = node("scroll");

/** @type {Conversation | undefined} */
let open;
/**
 * The open session, and those that the reader left while their runs were going on.
 * @type {Map<string, Conversation>}
 */
const conversations = new Map();
let user = "local";
let trouble = "";
let drawing = false;
let atEnd = true;
let listed = "";

function changed() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

function draw() {
  drawing = false;
  const notice = trouble || (open?.notice ?? "");
  const words = notice || (open?.hint ?? "");
  const className = notice ? "error" : "quiet";
  Object.assign(node("notice"), { textContent: words, hidden: !words, className });
  if (!open) return;
  const { key, turns, running, exists } = open;
  showFilesOf(open.path);
  open.draw();

  const tokens = turns.all.reduce((n, { usage }) => n + usage.input_tokens + usage.output_tokens, 0);
  const totals = exists ? [count(turns.all.length, "turn"), count(tokens, "token")] : [];
  const costs = turns.all.flatMap(({ usage }) => usage.cost ?? []);
  if (costs.length > 0) totals.push(dollars(costs.reduce((sum, cost) => sum + cost)));
  node("title").textContent = exists ? key.id : "New session";
  node("totals").textContent = dotted(key.app, key.user, ...totals);
  node("delete").hidden = !exists;

  const asking = turns.questions().length;
  const label = `${count(asking, "call")} to decide`;
  Object.assign(node("attention"), { textContent: label, hidden: asking === 0 });
  document.title = `${asking ? `(${asking}) ` : ""}adk inspector`;

  const latest = turns.all.at(-1);
  node("cancel").hidden = !running && (!latest || !!latest.ended);
  node("send").textContent = running ? "Steer" : "Send";
  text.placeholder = running ? "Add a clarification to this turn" : `Message ${key.app}`;
  if (atEnd) scroll.scrollTop = scroll.scrollHeight;

  const standing = `${open.path} ${turns.all.length} ${latest?.ended?.seq} ${asking}`;
  if (standing !== listed) void list();
  listed = standing;
}

/** Refreshes the list of sessions, which also shows whether the server is there. */
async function list() {
  const before = trouble;
  try {
    if (apps.length === 0) {
      /** @type {string[]} */
      const names = await request("list-apps");
      apps.replaceChildren(...names.map((name) => new Option(name, name)));
      apps.hidden = names.length < 2;
    }
    const { user: own, sessions } = await refresh();
    const summary = sessions.find((session) => pathOf(session) === open?.path);
    if (summary) open?.learn(summary);
    user = own ?? "local";
    node("caller").textContent = token.get() ? `Signed in as ${own ?? "an administrator"}` : "";
    node("sign-out").hidden = !token.get();
    trouble = "";
    if (!open) navigate();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) {
      if (token.get()) node("sign-in-hint").textContent = "The server does not know that token.";
      if (!signIn.open) signIn.showModal();
    } else {
      trouble = explain(error);
    }
  }
  if (trouble !== before) changed();
}

function freshKey() {
  const bytes = [...crypto.getRandomValues(new Uint8Array(6))];
  const id = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return { app: apps.value, user, id };
}

function navigate() {
  const key = keyInAddress() ?? freshKey();
  history.replaceState(null, "", hashOf(key));
  open?.unfollow();
  for (const [path, left] of conversations) if (!left.running) conversations.delete(path);
  open = conversations.get(pathOf(key)) ?? new Conversation(key, changed);
  conversations.set(open.path, open);
  void open.follow();
  node("turns").replaceChildren(open.element);
  document.body.classList.remove("menu");
  atEnd = true;
  text.focus();
  changed();
}

async function send() {
  const said = text.value;
  if (!open || !said.trim()) return;
  text.value = "";
  atEnd = true;
  if (!(await open.say(said))) text.value = said + text.value;
}

async function remove() {
  if (!open || !confirm(`Delete the session ${open.key.id} for good?`)) return;
  try {
    await request(open.path, { method: "DELETE" });
    location.hash = "";
  } catch (error) {
    open.notice = explain(error);
    changed();
  }
}

node("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  void send();
});
text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) void send();
});
node("sign-in-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = byId("token", HTMLInputElement);
  token.set(field.value.trim());
  field.value = "";
  signIn.close();
  void list();
});
node("sign-out").addEventListener("click", () => {
  token.clear();
  location.replace(location.pathname);
});
node("attention").addEventListener("click", () => {
  atEnd = false;
  open?.reveal();
  document.querySelector(".question")?.scrollIntoView({ block: "center" });
});
node("new").addEventListener("click", () => (location.hash = ""));
node("menu").addEventListener("click", () => document.body.classList.add("menu"));
node("cancel").addEventListener("click", () => void open?.signal("cancel", {}));
node("delete").addEventListener("click", () => void remove());
node("search").addEventListener("input", () => void list());
scroll.addEventListener("scroll", () => {
  atEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 40;
});
addEventListener("hashchange", navigate);
// A browser opens only six connections to one server, so a hidden tab gives up its follower.
document.addEventListener("visibilitychange", () =>
  document.hidden ? open?.unfollow() : void open?.follow(),
);
setInterval(() => document.hidden || signIn.open || void list(), 4000);
void list();
