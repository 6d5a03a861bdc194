// How the state asks for the page to be drawn again.

let listener = () => {};

/** @param {() => void} next */
export function onChange(next) {
  listener = next;
}

export function changed() {
  listener();
}

/** A drawing for each word that streams would keep a processor busy, and read no better. */
const STREAM_MS = 70;
let timer = 0;

export function changedSoon() {
  timer ||= setTimeout(() => {
    timer = 0;
    changed();
  }, STREAM_MS);
}
