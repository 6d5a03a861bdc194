// Starts the page, and keeps it in step with the server, the address and the clock.

import { changed, onChange } from "./state/changes.js";
import { Workspace } from "./state/workspace.js";
import { render } from "./vendor/preact.js";
import { keepFocus } from "./view/focus.js";
import { page, pressed, titleOf } from "./view/page.js";

const REFRESH_MS = 3000;
/** A hidden tab only keeps the count in its title true. */
const HIDDEN_REFRESH_MS = 30_000;

const workspace = new Workspace();
let isDrawing = false;
let listedPhase = "";
let pollTimer = 0;

function draw() {
  isDrawing = false;
  render(page(workspace), document.body);
  document.title = titleOf(workspace);
  const phase = workspace.open?.phase ?? "";
  if (phase !== listedPhase) void workspace.refresh();
  listedPhase = phase;
}

async function poll() {
  if (["unknown", "granted"].includes(workspace.access)) await workspace.refresh();
  // The stream of the open session reports a failure that lasts.
  const { open } = workspace;
  if (open?.presence === "found" && !document.hidden) await open.check().catch(() => {});
  document.title = titleOf(workspace);
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

onChange(() => {
  if (!isDrawing) requestAnimationFrame(draw);
  isDrawing = true;
});
keepFocus();
addEventListener("hashchange", () => workspace.navigate());
addEventListener("keydown", (event) => pressed(workspace, event));
addEventListener("resize", changed);
document.addEventListener("visibilitychange", () => {
  if (workspace.access === "granted") workspace.open?.watch(!document.hidden);
  if (!document.hidden) void poll();
});
setInterval(() => workspace.open?.isBusy && changed(), 500);
void poll();
