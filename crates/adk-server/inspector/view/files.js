// Shows files and pictures. They are fetched, since a link could not carry the token.

import { bytes, isOffline, pathOfFile } from "../state/api.js";
import { explain } from "../state/wording.js";
import { Component, h } from "../vendor/preact.js";
import { show } from "./dialog.js";
import { button, el, icon } from "./dom.js";
import { count, size } from "./format.js";
import { revealed } from "./text.js";

/** @import { Picture, SessionFile } from "../types.js" */
/** @import { Child } from "../vendor/preact.js" */

/** In an `img`, an SVG runs no script and loads nothing. */
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];
const PICTURE_BYTES = 20 << 20;
const SHOWN_FILES = 50;
const SHOWN_PICTURES = 8;

/**
 * @typedef {{ session: string, file: SessionFile, showsPicture: boolean, label?: Child }} FileProps
 */

/** @extends {Component<FileProps>} */
class Attachment extends Component {
  source = "";
  problem = "";
  isLoading = false;
  isGone = false;

  componentDidMount() {
    void this.#load();
  }

  componentWillUnmount() {
    this.isGone = true;
  }

  async #load() {
    const { session, file, showsPicture } = this.props;
    if (!showsPicture || this.isGone) return;
    await this.#attempt(async () => {
      this.source = await dataUrl(
        new Blob([await bytes(pathOfFile(session, file))], { type: file.media_type }),
      );
    });
    if (!this.source && isOffline) setTimeout(() => void this.#load(), 3000);
  }

  save = () =>
    this.#attempt(async () => {
      const { session, file } = this.props;
      const content = new Blob([await bytes(pathOfFile(session, file))], {
        type: "application/octet-stream",
      });
      const href = URL.createObjectURL(content);
      Object.assign(document.createElement("a"), {
        href,
        download: file.name.split("/").pop(),
      }).click();
      URL.revokeObjectURL(href);
    });

  /** @param {() => Promise<void>} action */
  async #attempt(action) {
    [this.isLoading, this.problem] = [true, ""];
    this.forceUpdate();
    this.problem = await action().then(() => "", explain);
    this.isLoading = false;
    this.forceUpdate();
  }

  render() {
    const { file, label } = this.props;
    const name = revealed(file.name);
    const props = { title: `Download ${name}`, "aria-busy": this.isLoading };
    const chip = [icon("file"), el("span.name", name), " ", el("span.quiet", size(file.size))];
    return el(
      `span.file.${this.source && "pictured"}`,
      !!this.source && zoomable(this.source, name),
      label ? button("link", label, this.save, props) : button("chip", chip, this.save, props),
      !!this.problem && el("span.problem", { role: "alert" }, this.problem),
    );
  }
}

/**
 * Unlike a blob's address, this has no origin, even if it is opened in a tab.
 * @param {Blob} blob
 */
function dataUrl(blob) {
  return new Promise((/** @type {(url: string) => void} */ resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(blob);
  });
}

/** @param {string} src @param {string} alt */
function zoomable(src, alt) {
  const enlarge = () => show(alt, "zoom", () => el("img", { src, alt }));
  return button("picture", el("img", { src, alt }), enlarge, { title: "Enlarge" });
}

/** @param {SessionFile} file */
export function isPicture(file) {
  return PICTURES.includes(file.media_type) && file.size <= PICTURE_BYTES;
}

/** @param {FileProps} props */
export function attachment(props) {
  return h(Attachment, { key: `${props.file.name} ${props.file.sha256}`, ...props });
}

/**
 * @param {string} session
 * @param {SessionFile[]} files
 * @param {Picture[]} pictures Those without a name.
 */
export function attachments(session, files, pictures) {
  const shown = files.filter(isPicture).slice(0, SHOWN_PICTURES);
  const others = files.filter((file) => !shown.includes(file));
  const more = others.length - SHOWN_FILES;
  return (
    files.length + pictures.length > 0 &&
    el(
      "div.files",
      pictures.map(({ media_type, base64 }) =>
        zoomable(`data:${media_type};base64,${base64}`, "A picture"),
      ),
      shown.map((file) => attachment({ session, file, showsPicture: true })),
      others
        .slice(0, SHOWN_FILES)
        .map((file) => attachment({ session, file, showsPicture: false })),
      more > 0 && el("span.quiet", `and ${count(more, "more file")}, under Details`),
    )
  );
}
