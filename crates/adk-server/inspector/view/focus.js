// Keeps the keyboard's place when the element that has it is moved, or leaves the page.

import { isTouch } from "./dom.js";

/**
 * The focus then goes to the nearest ancestor with `data-home` that is still there. The value of
 * that attribute selects the element inside it that takes the focus.
 */
export function keepFocus() {
  /** The element that had the focus, and then its ancestors. @type {HTMLElement[]} */
  let trail = [];
  addEventListener("focusin", (event) => {
    trail = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  addEventListener("pointerdown", (event) => {
    if (trail[0] && !event.composedPath().includes(trail[0])) trail = [];
  });
  new MutationObserver(() => {
    const [last] = trail;
    if (!last || document.activeElement !== document.body || !document.hasFocus()) return;
    const homes = trail.filter((node) => node.dataset.home);
    const places = homes.map((home) => home.querySelector(home.dataset.home ?? ""));
    for (const place of [last, ...places]) {
      const raisesKeyboard = place !== last && place instanceof HTMLTextAreaElement && isTouch();
      if (place instanceof HTMLElement && !raisesKeyboard) place.focus({ preventScroll: true });
      if (document.activeElement !== document.body) return;
    }
  }).observe(document.body, { childList: true, subtree: true });
}

/** A `ref` that gives a new element the focus. @param {HTMLElement | null} element */
export function focusAtOnce(element) {
  element?.focus();
}
