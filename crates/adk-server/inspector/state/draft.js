// The message that is being written to one session. Its text outlasts a reload of the tab.

import { randomId, request } from "./api.js";

/** @import { SessionFile } from "../types.js" */

export const MAX_FILES = 100;

export class Draft {
  /** @type {{ name: string, content: Blob, stored?: SessionFile }[]} */
  files = [];
  /** Its idempotency key, with which a second try after a lost answer begins no second turn. */
  key = randomId();
  #place;
  #text;

  /** @param {string} name What it is stored under. */
  constructor(name) {
    this.#place = `draft ${name}`;
    this.#text = sessionStorage.getItem(this.#place) ?? "";
  }

  get text() {
    return this.#text;
  }

  set text(text) {
    [this.#text, this.key] = [text, randomId()];
    sessionStorage.removeItem(this.#place);
    // The storage of a tab is small, and a draft that is too long for it only lasts until a reload.
    if (text && text.length < 100_000) sessionStorage.setItem(this.#place, text);
  }

  get isEmpty() {
    return !this.#text.trim() && this.files.length === 0;
  }

  /** @param {string} wanted @param {Blob} content */
  attach(wanted, content) {
    const plain = wanted.replace(/[\\:\p{Cc}]/gu, "-");
    let name = plain;
    for (let number = 2; this.files.some((file) => file.name === name); number++) {
      name = plain.replace(/(\.[^./]*)?$/, `-${number}$1`);
    }
    // Without a type, the server goes by the bytes and the name. Windows calls a CSV a workbook.
    this.files.push({ name, content: new Blob([content]) });
    this.key = randomId();
  }

  /** @param {string} name */
  detach(name) {
    this.files = this.files.filter((file) => file.name !== name);
    this.key = randomId();
  }

  /**
   * Saves the files in a session, and returns what a turn attaches them by.
   * @param {string} path
   */
  async upload(path) {
    for (const file of this.files) {
      const options = { method: "PUT", body: file.content };
      file.stored ??= await request(`${path}/files/${encodeURIComponent(file.name)}`, options);
    }
    return this.files.map(({ name, stored }) => ({ name, version: stored?.version }));
  }

  /** Takes out what was sent, and keeps whatever has been typed after it. @param {string} text */
  sent(text) {
    this.text = this.#text.startsWith(text) ? this.#text.slice(text.length) : this.#text;
    this.files = this.files.filter(({ stored }) => !stored);
  }

  /** @param {string} name */
  moveTo(name) {
    sessionStorage.removeItem(this.#place);
    this.#place = `draft ${name}`;
    this.text = this.#text;
  }

  clear() {
    [this.text, this.files] = ["", []];
  }
}
