import { Box } from "./boxes.js";
import { byId, element, span, swatch } from "./dom.js";
import { percent } from "./figures.js";
/** @import { Go, View } from "./main.js" */

const rowHeight = 18;
const narrowestBox = 0.5;
const boxText = "#1b1f24";

/** @typedef {{box: Box, x: number, width: number}} Placed */
/** @typedef {{depth: number, x: number, width: number}} Rest A box's children that are too thin to draw, together. */

/**
 * @param {string[]} labels Ever shorter.
 * @param {number} room In letters.
 */
function labelFor(labels, room) {
  return labels.find((label) => label.length <= room) ?? (room < 3 ? "" : `${labels[labels.length - 1].slice(0, room - 1)}…`);
}

/** @param {View} view */
const rootsOf = (view) => [false, true].map((inverted) => new Box(view.calls, inverted));

/** The flame graph. The canvas covers only the rows that are scrolled into sight. */
export class Flame {
  #scroller = byId("scroller");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
  /** @type {Placed[][]} */
  #rows = [];
  /** @type {Rest[]} */
  #rests = [];
  #timer = 0;
  #isKeyed = false;
  #isStale = false;
  #go;
  #view;
  /** The graph, and then the inverted one. */
  #roots;
  #zoomed;
  #selected;

  /**
   * @param {View} view
   * @param {Go} go
   */
  constructor(view, go) {
    this.#view = view;
    this.#go = go;
    this.#roots = rootsOf(view);
    this.#zoomed = this.#selected = this.#roots[Number(view.state.inverted)];
    this.#canvas.onmousemove = (event) => this.#hover(event);
    this.#canvas.onmouseleave = () => (byId("tip").hidden = true);
    this.#canvas.onclick = (event) => this.#zoomTo(this.#boxAt(event));
    this.#scroller.onscroll = () => this.#extend();
    this.#scroller.onkeyup = () => this.#outline(true);
    this.#scroller.onblur = this.#scroller.onpointerdown = () => this.#outline(false);
    this.#scroller.onkeydown = (event) => this.#key(event);
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
    this.#showLegend();
  }

  /** @param {View} view */
  show(view) {
    const before = this.#zoomed;
    this.#view = view;
    byId("tip").hidden = true;
    if (this.#roots[0].calls !== view.calls) this.#roots = rootsOf(view);
    this.#zoomed = this.#roots[Number(view.state.inverted)].follow(view.state.zoom.split(".").map(Number));
    this.#layOut();
    this.#select(this.#zoomed === before ? this.#selected : this.#zoomed);
  }

  #showLegend() {
    const { palette, functions, baseline } = this.#view.calls.meta;
    const used = palette.kinds.filter((kind) => functions.some((f) => f.kind === kind.name));
    const swatches = baseline ? [palette.less, palette.noise, palette.more] : used;
    byId("legend").replaceChildren(...swatches.map(({ name, shades }) => element("span", {}, swatch(shades[shades.length >> 1]), name)));
  }

  #layOut() {
    const width = this.#canvas.clientWidth;
    if (width === 0) return;
    this.#rests = [];
    this.#rows = this.#zoomed.lineage.map((box) => [{ box, x: 0, width }]);
    this.#extend();
  }

  /** Adds the rows that a scroll could soon show, and leaves the others until the frame is on the screen. */
  #extend() {
    const { scrollTop, clientHeight } = this.#scroller;
    const wanted = Math.max(scrollTop / rowHeight, this.#zoomed.depth) + clientHeight / rowHeight + 2;
    while (this.#rows.length < wanted && this.#addRow());
    this.#draw();
    const unopened = [this.#roots[1]];
    const finish = () => {
      let more = true;
      for (const until = performance.now() + 5; more && performance.now() < until; ) more = this.#addRow() || this.#openNext(unopened);
      if (more) this.#timer = setTimeout(finish);
      this.#fitExtent();
    };
    clearTimeout(this.#timer);
    this.#timer = setTimeout(finish, 250);
    this.#fitExtent();
  }

  /**
   * Works out one more box of the inverted graph, ahead of the key that asks for it. Reports whether any was left.
   * @param {Box[]} unopened
   */
  #openNext(unopened) {
    const box = unopened.pop();
    const least = (this.#roots[1].weight.period * narrowestBox) / (this.#rows[0]?.[0].width ?? 0);
    unopened.push(...(box?.children.filter((child) => child.weight.period >= least) ?? []));
    return box !== undefined;
  }

  #fitExtent() {
    byId("extent").style.height = `${this.#rows.length * rowHeight}px`;
  }

  /** Reports whether the graph had not ended. Its last row is empty. */
  #addRow() {
    const above = this.#rows.at(-1) ?? [];
    if (above.length === 0) return false;
    const pixels = this.#rows[0][0].width / this.#zoomed.weight.period;
    /** @type {Placed[]} */
    const row = [];
    for (let { box: parent, x } of above) {
      let rest = 0;
      for (const box of parent.children) {
        const width = box.weight.period * pixels;
        if (width < narrowestBox) {
          rest += width;
        } else {
          row.push({ box, x, width });
          x += width;
        }
      }
      if (rest >= 1) this.#rests.push({ depth: parent.depth + 1, x, width: rest });
    }
    this.#rows.push(row);
    return true;
  }

  /** Paints once, however many things ask for it while one event is handled. */
  #draw() {
    if (this.#isStale) return;
    this.#isStale = true;
    queueMicrotask(() => {
      this.#isStale = false;
      this.#paint();
    });
  }

  #paint() {
    const canvas = this.#canvas;
    const { clientHeight: height, scrollTop } = this.#scroller;
    canvas.style.height = `${height}px`;
    const size = { width: Math.round(canvas.clientWidth * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, canvas.clientWidth, height);
    pen.globalAlpha = 1;
    pen.font = `${style.fontSize} ${style.fontFamily}`;
    const [text, accent] = [style.color, style.getPropertyValue("--accent")];
    const opacity = Number(style.getPropertyValue("--box-opacity"));
    const letterWidth = pen.measureText("0").width;
    const { calls, figures, matches, matched } = this.#view;
    pen.fillStyle = style.getPropertyValue("--rest");
    for (const { depth, x, width } of this.#rests) pen.fillRect(x, Math.round(depth * rowHeight - scrollTop), width, rowHeight - 1);
    const lastRow = Math.min(this.#rows.length, (scrollTop + height) / rowHeight);
    for (let depth = Math.floor(scrollTop / rowHeight); depth < lastRow; depth++) {
      const y = Math.round(depth * rowHeight - scrollTop);
      for (const { box, x, width } of this.#rows[depth]) {
        const f = calls.meta.functions[box.func];
        const isFaded = matches ? !matches[box.func] : depth < this.#zoomed.depth;
        pen.globalAlpha = isFaded ? 0.3 : opacity;
        pen.fillStyle = figures.hasBaseline ? figures.changeFill(box.weight) : f.fill;
        pen.fillRect(x, y, width > 3 ? width - 1 : width * 0.75, rowHeight - 1);
        if (matched && isFaded) {
          // Matches are often too thin to draw, so a line under each box shows how much of it has one.
          pen.globalAlpha = 1;
          pen.fillStyle = accent;
          pen.fillRect(x, y + rowHeight - 3, (width * box.weightIn(matched).period) / box.weight.period, 2);
        }
        if (width > 7 + letterWidth) {
          pen.globalAlpha = isFaded ? 0.75 : 1;
          pen.fillStyle = isFaded ? text : boxText;
          pen.fillText(labelFor(f.labels, Math.floor((width - 7) / letterWidth)), x + 3, y + 12.5);
        }
      }
    }
    const placed = this.#placed(this.#selected);
    if (placed && this.#isKeyed) {
      pen.globalAlpha = 1;
      pen.strokeStyle = text;
      pen.lineWidth = 2;
      pen.strokeRect(placed.x + 1, placed.box.depth * rowHeight - scrollTop + 1, placed.width - 3, rowHeight - 3);
    }
  }

  /** @param {boolean} isKeyed Whether the keyboard is in use, so that the selected box needs a mark. */
  #outline(isKeyed) {
    if (isKeyed === this.#isKeyed) return;
    this.#isKeyed = isKeyed;
    this.#draw();
  }

  /** @param {Box} box */
  #placed(box) {
    return this.#rows[box.depth]?.find((placed) => placed.box === box);
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / rowHeight)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const box = this.#boxAt(event);
    const tip = byId("tip");
    tip.hidden = !box;
    this.#canvas.style.cursor = box ? "pointer" : "";
    if (!box) return;
    const f = this.#view.calls.meta.functions[box.func];
    const notes = f.object ? [f.object, f.kind] : [];
    if (box.depth > this.#zoomed.depth && this.#zoomed.parent) {
      notes.push(`${percent(box.weight.period, this.#zoomed.weight.period)} of the zoomed box`);
    }
    if (this.#view.matched) notes.push(`${percent(box.weightIn(this.#view.matched).period, box.weight.period)} of it matches`);
    tip.replaceChildren(element("b", { className: "code" }, f.name), ...this.#view.figures.describe(box.weight), span(notes.join(" · "), "muted"));
    tip.style.left = "0";
    const below = event.clientY + 20;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 12}px`;
  }

  /** @param {Box | undefined} box */
  #select(box) {
    if (!box || !this.#placed(box)) return;
    const scroller = this.#scroller;
    if (box !== this.#selected) {
      const top = box.depth * rowHeight;
      const lookAhead = box === this.#zoomed ? (2 * scroller.clientHeight) / 3 : 2 * rowHeight;
      scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + lookAhead - scroller.clientHeight), top - rowHeight);
      this.#selected = box;
      this.#draw();
    }
    const f = this.#view.calls.meta.functions[box.func];
    const open = element("button", { className: "plain code", title: "Callers and callees (f)", onclick: () => this.#open() }, f.labels[0]);
    byId("status").replaceChildren(f.kind === "command" ? span(f.name, "code") : open, ...this.#view.figures.describe(box.weight));
    byId("tip").hidden = true;
  }

  #open() {
    this.#go({ tab: "functions", func: this.#selected.func });
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    if (box) this.#go({ zoom: box.path.join(".") });
  }

  /** @param {number} step */
  #beside(step) {
    const row = this.#rows[this.#selected.depth] ?? [];
    return row[row.findIndex((placed) => placed.box === this.#selected) + step]?.box;
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const box = this.#selected;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.#select(box.parent),
      ArrowDown: () => this.#select(this.#rows[box.depth + 1]?.find((placed) => placed.box.parent === box)?.box),
      ArrowLeft: () => this.#select(this.#beside(-1)),
      ArrowRight: () => this.#select(this.#beside(1)),
      Enter: () => this.#zoomTo(box),
      Backspace: () => this.#zoomTo(this.#zoomed.parent),
      f: () => this.#open(),
    };
    if (!actions[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#outline(true);
    actions[event.key]();
  }
}
