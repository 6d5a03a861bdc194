// Shows the files of inputs and results. They are fetched, since a link could not carry the token.

import { bytes, explain } from "./api.js";
import { button, count, el } from "./dom.js";
import { revealed } from "./text.js";

/** @import { SessionFile } from "./types.js" */

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PICTURE_BYTES = 20 << 20;
const SHOWN_FILES = 50;
const KEPT_PICTURES = 16;

let session = "";
/**
 * The latest pictures as data URLs, because a running turn is drawn again and again.
 * @type {Map<string, Promise<string>>}
 */
const pictures = new Map();

/** Names the session whose files are drawn from now on. @param {string} path */
export function showFilesOf(path) {
  session = path;
}

/** @param {SessionFile[]} files */
export function attachments(files) {
  const more = files.length - SHOWN_FILES;
  const shown = files.slice(0, SHOWN_FILES).map(attachment);
  return more > 0 ? [...shown, el("p", "quiet", `and ${count(more, "more file")}`)] : shown;
}

/** @param {SessionFile} file */
function attachment({ name, media_type, size, sha256 }) {
  const path = `${session}/files/${encodeURIComponent(name)}?sha256=${sha256}`;
  const note = el("span", "quiet", ` ${count(size, "byte")}`);
  const fail = (/** @type {unknown} */ error) => (note.textContent = ` ${explain(error)}`);
  const download = button("", "", () => void save(path, name).catch(fail));
  download.append(...[revealed(name)].flat());
  const element = el("div", "file", download, note);
  if (PICTURES.includes(media_type) && size <= PICTURE_BYTES) {
    const image = Object.assign(el("img", "picture"), { alt: name });
    picture(path).then((url) => element.append(Object.assign(image, { src: url })), fail);
  }
  return element;
}

/** @param {string} path @param {string} name */
async function save(path, name) {
  const href = URL.createObjectURL(new Blob([await bytes(path)], { type: "application/octet-stream" }));
  Object.assign(el("a", ""), { href, download: name.split("/").pop() }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} path */
function picture(path) {
  const url = pictures.get(path) ?? bytes(path).then(dataUrl);
  pictures.set(path, url);
  url.catch(() => pictures.delete(path));
  for (const old of [...pictures.keys()].slice(0, -KEPT_PICTURES)) pictures.delete(old);
  return url;
}

/** @param {Blob} blob @returns {Promise<string>} */
function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(blob);
  });
}
