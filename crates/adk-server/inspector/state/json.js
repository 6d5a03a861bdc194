// JSON whose integers keep all their digits, since an account's number must not be rounded.

/** @param {string} text */
export function parse(text) {
  /** @param {string} _ @param {unknown} value @param {{ source?: string }} [context] */
  const exact = (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source
      ? (JSON.rawJSON?.(context.source) ?? value)
      : value;
  return JSON.parse(text, exact);
}

/** Returns the text itself if it is not JSON. @param {string} text @returns {unknown} */
export function parseOrKeep(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export function isObject(value) {
  const isCompound = typeof value === "object" && value !== null && !JSON.isRawJSON?.(value);
  return isCompound && !Array.isArray(value);
}
