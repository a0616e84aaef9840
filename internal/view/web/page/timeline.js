import { byId, element, inputById, span } from "./dom.js";
import { grouped, percent } from "./figures.js";
/** @import { Picked } from "./calls.js" */
/** @import { Go, View } from "./main.js" */
/** @import { Shape } from "./shape.js" */

const firstTracks = 20;
const moreTracks = 200;
const trackHeight = 20;
const mostTicks = 10;

/** Each layer of a track includes those after it, and is painted behind them. */
const layers = ["waiting", "user", "kernel"];

/**
 * Sums the periods of some threads, or for -1 of all, by layer and then by slice.
 * @param {Shape} shape
 * @param {number[]} threads
 */
function sumTracks({ meta, tree, owner }, threads) {
  const { slices } = meta.time;
  const sliceLength = meta.time.slice * 1e6;
  const sums = new Map(threads.map((thread) => [thread, new Float64Array(layers.length * slices)]));
  const layerOf = meta.functions.map(({ kind }) => layers.indexOf(layers.includes(kind) ? kind : "user"));
  const add = (/** @type {Float64Array | undefined} */ track, /** @type {number} */ i) => {
    if (!track) return;
    const top = layerOf[tree.func[owner[tree.current.node[i]]]];
    let [slice, period] = [tree.slice[i], tree.current.period[i]];
    // A long wait is in the last slice that it fills.
    for (; top === 0 && period > sliceLength && slice >= 0; period -= sliceLength) track[slice--] += sliceLength;
    for (let layer = 0; layer <= top && slice >= 0; layer++) track[layer * slices + slice] += period;
  };
  const all = sums.get(-1);
  for (let i = 0; i < tree.thread.length; i++) {
    add(all, i);
    add(sums.get(tree.thread[i]), i);
  }
  return sums;
}

/** A track for each thread of one event, the busiest first. */
export class Timeline {
  #tracks = byId("tracks");
  #range = element("div", { id: "range" });
  #more = element("button", { className: "plain muted", onclick: () => this.#extend(moreTracks) });
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();
  #thread = -1;
  #shape;
  #go;
  #periods;
  #order;

  /**
   * @param {Shape} shape
   * @param {Go} go
   */
  constructor(shape, go) {
    const { meta, tree } = shape;
    this.#shape = shape;
    this.#go = go;
    this.#periods = new Float64Array(meta.threads.length);
    tree.thread.forEach((thread, i) => (this.#periods[thread] += tree.current.period[i]));
    const busy = [...this.#periods.keys()].filter((thread) => this.#periods[thread] > 0);
    this.#order = busy.sort((a, b) => this.#periods[b] - this.#periods[a]);
    if (busy.length > 1) this.#order.unshift(-1);
    this.#tracks.replaceChildren(this.#axis(), element("div", { id: "ranges" }, this.#range), this.#more);
    this.#extend(firstTracks);

    const { slice, slices } = meta.time;
    const [from, to] = [inputById("from"), inputById("to")];
    const typed = (/** @type {HTMLInputElement} */ input) => Math.min(Math.max(Math.round((1000 * Number(input.value)) / slice), 0), slices);
    from.step = to.step = String(slice / 1000);
    from.max = to.max = String((slice * slices) / 1000);
    from.onchange = () => go({ from: Math.min(typed(from), slices - 1), to: typed(to) > typed(from) ? typed(to) : 0 });
    to.onchange = () => go({ from: typed(from) < typed(to) ? typed(from) : 0, to: typed(to) });
    byId("clear").onclick = () => go({ thread: -1, from: 0, to: 0 });
  }

  #axis() {
    const { slice, slices } = this.#shape.meta.time;
    const length = slice * slices;
    const power = 10 ** Math.floor(Math.log10(Math.max(length / mostTicks, 1)));
    const step = power * ([1, 2, 5].find((digit) => digit * power * mostTicks >= length) ?? 10);
    const ticks = element("div", {});
    for (let time = 0; time < 0.96 * length; time += step) {
      ticks.appendChild(span(`${time / 1000} s`)).style.left = `${(100 * time) / length}%`;
    }
    return element("div", { id: "axis" }, ticks);
  }

  /** @param {number} count */
  #extend(count) {
    const threads = this.#order.slice(this.#rows.size, this.#rows.size + count);
    const sums = sumTracks(this.#shape, threads);
    const whole = this.#periods.reduce((sum, period) => sum + period, 0);
    for (const [thread, track] of sums) {
      const row = element("div", { className: "track" }, this.#label(thread, whole), this.#chart(track, thread));
      this.#rows.set(thread, row);
      this.#more.before(row);
    }
    this.#more.hidden = this.#rows.size === this.#order.length;
    this.#more.textContent = `Show more threads (${grouped(this.#order.length - this.#rows.size)} left)`;
  }

  /**
   * @param {number} thread
   * @param {number} whole
   */
  #label(thread, whole) {
    const button = element("button", { className: "plain", onclick: () => this.#go({ thread: thread === this.#thread ? -1 : thread }) });
    if (thread < 0) {
      button.append(span("All threads"), span(grouped(this.#order.length - 1), "muted"));
    } else {
      const { name, pid, tid } = this.#shape.meta.threads[thread];
      button.title = `${name}: thread ${tid} of process ${pid}`;
      button.append(span(name), span(String(tid), "muted"), span(percent(this.#periods[thread], whole), "muted"));
    }
    return button;
  }

  /**
   * @param {Float64Array} track
   * @param {number} thread
   */
  #chart(track, thread) {
    const { meta, tree } = this.#shape;
    const canvas = element("canvas", { width: meta.time.slices, height: trackHeight, onpointerdown: (event) => this.#drag(canvas, event) });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const { slices } = meta.time;
    // A full bar is all of one thread's time, or else the track's peak.
    const full = tree.event.isTime && thread >= 0 ? meta.time.slice * 1e6 : Math.max(...track, 1);
    layers.forEach((kind, layer) => {
      pen.fillStyle = meta.palette.kinds.find(({ name }) => name === kind)?.shades[0] ?? "";
      for (let slice = 0; slice < slices; slice++) {
        const height = (trackHeight * track[layer * slices + slice]) / full;
        pen.fillRect(slice, trackHeight, 1, -(kind === "kernel" ? height : Math.ceil(height)));
      }
    });
    return canvas;
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {PointerEvent} start
   */
  #drag(canvas, start) {
    if (start.button !== 0) return;
    const { left, width } = canvas.getBoundingClientRect();
    const sliceAt = (/** @type {number} */ x) => Math.min(Math.max(Math.floor((canvas.width * (x - left)) / width), 0), canvas.width - 1);
    const rangeTo = (/** @type {PointerEvent} */ { clientX }) =>
      Math.abs(clientX - start.clientX) < 3
        ? { from: 0, to: canvas.width }
        : { from: sliceAt(Math.min(clientX, start.clientX)), to: sliceAt(Math.max(clientX, start.clientX)) + 1 };
    canvas.setPointerCapture(start.pointerId);
    canvas.onpointermove = (event) => this.#mark(rangeTo(event));
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      this.#go(event.type === "pointerup" ? rangeTo(event) : {});
    };
  }

  /** @param {{from: number, to: number}} range */
  #mark({ from, to }) {
    const { slice, slices } = this.#shape.meta.time;
    this.#range.hidden = to - from === slices;
    this.#range.style.left = `${(100 * from) / slices}%`;
    this.#range.style.width = `${(100 * (to - from)) / slices}%`;
    inputById("from").value = String((from * slice) / 1000);
    inputById("to").value = String((to * slice) / 1000);
  }

  /**
   * The options that pick the same samples on the command line.
   * @param {Picked} picked
   */
  #options({ thread, from, to }) {
    const { time, threads } = this.#shape.meta;
    const seconds = (/** @type {number} */ ms) => `${Math.floor(ms / 1000)}.${String(ms % 1000).padStart(3, "0")}`;
    const options = [];
    if (to - from < time.slices) options.push(`--time ${seconds(time.start + from * time.slice)},${seconds(time.start + to * time.slice - 1)}999999`);
    if (thread >= 0) options.push(`--tid ${threads[thread].tid} --percentage relative`);
    return options.join(" ");
  }

  /** @param {View} view */
  show({ calls: { picked }, state }) {
    this.#thread = picked.thread;
    this.#mark(picked);
    const missing = this.#order.indexOf(picked.thread) + 1 - this.#rows.size;
    if (missing > 0) this.#extend(missing);
    for (const [thread, row] of this.#rows) {
      row.classList.toggle("other", picked.thread >= 0 && thread !== picked.thread);
      row.children[0].ariaPressed = String(thread >= 0 && thread === picked.thread);
    }
    inputById("clear").disabled = Boolean(this.#range.hidden) && picked.thread < 0;
    byId("equivalent").textContent = this.#options(picked);
    byId("how").hidden = byId("equivalent").textContent !== "";
    byId("threads").hidden = state.folded;
    byId("fold").ariaExpanded = String(!state.folded);
    byId("fold").onclick = () => this.#go({ folded: !state.folded });
  }
}
