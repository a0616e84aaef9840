import { Calls } from "./calls.js";
import { decode } from "./data.js";
import { byId, element, inputById } from "./dom.js";
import { Figures, grouped, sampleCount } from "./figures.js";
import { Flame } from "./flame.js";
import { showFunctions, showLines } from "./functions.js";
import { showQuality } from "./quality.js";
import { Shape } from "./shape.js";
import { readState, writeState } from "./state.js";
import { Timeline } from "./timeline.js";
/** @import { Meta, Tree } from "./data.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} View All that drawing needs.
 * @property {State} state
 * @property {Calls} calls
 * @property {Figures} figures
 * @property {RegExp} [pattern] The search.
 * @property {Uint8Array} [matches] By function.
 * @property {Calls} [matched] The samples that have a match on their paths.
 *
 * @typedef {(change: Partial<State>, isStep?: boolean) => void} Go
 */

const tabs = ["flame", "functions", "lines", "quality"];

/**
 * Plain text matches in either case. Only slashes make a regular expression, since names are full of brackets and stars.
 * @param {string} search
 */
function patternOf(search) {
  if (search === "") return undefined;
  try {
    return /^\/.+\/$/.test(search) ? new RegExp(search.slice(1, -1)) : new RegExp(search.replace(/\W/g, "\\$&"), "i");
  } catch {
    return undefined;
  }
}

class Page {
  /** @type {View | undefined} */
  #view;
  /** @type {Flame | undefined} */
  #flame;
  /** @type {Timeline | undefined} */
  #timeline;
  #meta;
  #trees;

  /** @type {Go} */
  #go = (change, isStep = true) => {
    writeState(change, isStep);
    this.render();
  };

  /** @param {{meta: Meta, trees: Tree[]}} data */
  constructor({ meta, trees }) {
    this.#meta = meta;
    this.#trees = trees;
    const go = this.#go;
    const events = inputById("event");
    events.append(...meta.events.map((event, index) => element("option", { value: String(index) }, event.name)));
    events.hidden = meta.events.length < 2;
    events.onchange = () => go({ event: Number(events.value) });
    for (const button of byId("tabs").querySelectorAll("button")) button.onclick = () => go({ tab: button.value, sort: "" });
    inputById("search").oninput = () => go({ search: inputById("search").value }, false);
    byId("gaps").onclick = () => go({ tab: "quality" });
    byId("invert").onclick = () => go({ inverted: !readState().inverted, zoom: "" });
    byId("reset").onclick = () => go({ zoom: "" });
    byId("shares").onclick = () => go({ shares: !readState().shares });
    byId("shares").hidden = meta.baseline === null;
    byId("show-keys").onclick = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
    byId("timeline").hidden = meta.time.slices < 2;
    document.querySelector("nav")?.removeAttribute("hidden");
    addEventListener("popstate", () => this.render());
    addEventListener("keydown", (event) => this.#key(event));
  }

  /** @param {State} state */
  #callsFor(state) {
    const tree = this.#trees[state.event] ?? this.#trees[0];
    const slices = Math.max(this.#meta.time.slices, 1);
    const to = Math.min(state.to || slices, slices);
    const picked = { thread: slices > 1 && this.#meta.threads[state.thread] ? state.thread : -1, from: state.from < to ? state.from : 0, to };
    const last = this.#view?.calls;
    if (last?.tree === tree) return JSON.stringify(picked) === JSON.stringify(last.picked) ? last : new Calls(last.shape, picked);
    const shape = new Shape(this.#meta, tree);
    showQuality(shape);
    if (slices > 1) this.#timeline = new Timeline(shape, this.#go);
    return new Calls(shape, picked);
  }

  /**
   * @param {State} state
   * @param {Calls} calls
   */
  #search(state, calls) {
    if (this.#view?.calls === calls && this.#view.state.search === state.search) return this.#view;
    const pattern = patternOf(state.search);
    const matches = pattern && Uint8Array.from(this.#meta.functions, (f) => Number(f.kind !== "command" && pattern.test(f.labels[0])));
    return { pattern, matches, matched: matches && calls.through(matches) };
  }

  render() {
    const focused = document.activeElement?.getAttribute("name");
    const lastTab = this.#view?.state.tab;
    const state = readState();
    if (!tabs.includes(state.tab)) state.tab = tabs[0];
    const calls = this.#callsFor(state);
    const view = (this.#view = { ...this.#search(state, calls), state, calls, figures: new Figures(calls, state.shares) });
    this.#showControls(view);
    this.#timeline?.show(view);
    if (state.tab === "flame") (this.#flame ??= new Flame(view, this.#go)).show(view);
    if (state.tab === "functions") showFunctions(view, this.#go);
    if (state.tab === "lines") showLines(view, this.#go);
    if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
    if (state.tab !== lastTab || document.activeElement === document.body) this.#focusTab();
  }

  #focusTab() {
    const pane = byId(this.#view?.state.tab ?? tabs[0]);
    const target = ["#scroller", '[aria-current="true"] button', "tbody button"].map((query) => pane.querySelector(query)).find(Boolean);
    if (target instanceof HTMLElement) target.focus();
  }

  /** @param {View} view */
  #showControls({ state, calls, figures, matches, matched }) {
    const { whole, tree } = calls;
    for (const tab of tabs) byId(tab).hidden = tab !== state.tab;
    for (const button of byId("tabs").querySelectorAll("button")) button.ariaPressed = String(button.value === state.tab);
    inputById("event").value = String(this.#trees.indexOf(tree));
    byId("summary").replaceChildren(`${sampleCount(whole.count)} of ${tree.event.name} · ${figures.amountWithUnit(whole.period)}`);
    if (figures.hasBaseline && !state.shares) byId("summary").append(" · ", figures.change(whole));
    byId("message").hidden = whole.count + whole.period > 0 || state.tab === "quality";
    byId("message").textContent = "There are no samples to show.";
    byId("invert").hidden = byId("reset").hidden = state.tab !== "flame";
    byId("invert").ariaPressed = String(state.inverted);
    byId("shares").ariaPressed = String(state.shares);
    inputById("reset").disabled = state.zoom === "";
    if (inputById("search").value !== state.search) inputById("search").value = state.search;
    byId("matched").textContent = state.search && "Not a regular expression";
    if (matches && matched) {
      const count = matches.reduce((sum, match) => sum + match, 0);
      byId("matched").textContent = `${figures.share(matched.whole)} matched, in ${grouped(count)} ${count === 1 ? "function" : "functions"}`;
    }
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.ctrlKey || event.altKey || event.metaKey || byId("keys").hasAttribute("open")) return;
    const state = readState();
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    /** @type {Record<string, () => void>} */
    const actions = {
      Escape: () => this.#go(state.search ? { search: "" } : { zoom: "" }),
      "/": () => inputById("search").select(),
      "?": () => byId("show-keys").click(),
      i: () => this.#go({ tab: "flame", inverted: !state.inverted, zoom: "" }),
      t: () => inputById("from").select(),
      ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => this.#go({ tab, sort: "" })])),
    };
    if (isTyping && (event.key === "Enter" || event.key === "Escape")) {
      if (event.key === "Escape" && event.target === byId("search")) this.#go({ search: "" });
      event.preventDefault();
      this.#focusTab();
    } else if (!isTyping && actions[event.key]) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}

/** @param {() => void} redraw */
function followTheme(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { classList } = document.documentElement;
  const set = (/** @type {boolean} */ dark) => {
    classList.toggle("dark", dark);
    redraw();
  };
  classList.toggle("dark", system.matches);
  system.addEventListener("change", () => set(system.matches));
  byId("theme").onclick = () => set(!classList.contains("dark"));
}

/** @type {Page | undefined} */
let page;
followTheme(() => page?.render());
try {
  page = new Page(await decode(byId("data").textContent ?? ""));
  page.render();
} catch (error) {
  byId("message").hidden = false;
  byId("message").textContent = `This page is damaged, or the browser is too old for it (${error}).`;
  throw error;
}
