// The view lives in the address's fragment, so that it survives a reload and can be sent to someone.

const defaults = {
  tab: "flame",
  event: 0,
  search: "",
  inverted: false,
  /** The numbers of the functions from the root to the zoomed box, with dots between. */
  zoom: "",
  /** The function whose callers and callees are shown. */
  func: 0,
  /** A column's title, after a minus for the reverse of its usual order. */
  sort: "",
  thread: -1,
  from: 0,
  to: 0,
  folded: false,
  shares: false,
};

/** @typedef {typeof defaults} State */

/** @returns {State} */
export function readState() {
  const params = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(defaults).map(([key, usual]) => {
    const text = params.get(key);
    if (text === null || typeof usual === "string") return [key, text ?? usual];
    if (typeof usual === "boolean") return [key, text === "true"];
    return [key, /^\d+$/.test(text) ? Number(text) : usual];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {Partial<State>} change
 * @param {boolean} isStep Whether Back should undo it.
 */
export function writeState(change, isStep) {
  const changed = Object.entries({ ...readState(), ...change })
    .filter(([key, value]) => value !== defaults[/** @type {keyof State} */ (key)])
    .map(([key, value]) => [key, String(value)]);
  const fragment = new URLSearchParams(changed).toString();
  if (fragment !== location.hash.slice(1)) history[isStep ? "pushState" : "replaceState"](null, "", `#${fragment}`);
}
