import { Weight } from "./calls.js";
/** @import { Calls } from "./calls.js" */

const noTrails = new Int32Array();

/** One box of a flame graph. Its children are worked out only once it is wide enough to be drawn. */
export class Box {
  /** @type {Box[] | undefined} */
  #children;
  weight = new Weight();
  depth = 0;
  /** The box's node, in a graph that is not inverted. */
  node = 0;
  /**
   * In an inverted graph, a part of this list is the box's paths. Each is two nodes: the one reached, and the first.
   * @type {Int32Array}
   */
  trails = noTrails;
  from = 0;
  to = 0;

  /**
   * @param {Calls} calls
   * @param {boolean} inverted
   * @param {Box} [parent]
   * @param {number} [func]
   */
  constructor(calls, inverted, parent, func = 0) {
    this.calls = calls;
    this.inverted = inverted;
    this.parent = parent;
    this.func = func;
    if (parent) {
      this.depth = parent.depth + 1;
    } else {
      this.weight = calls.whole;
    }
  }

  /** The heaviest first. */
  get children() {
    return (this.#children ??= (this.inverted ? this.#callers() : this.#callees())
      .filter((box) => box.weight.period > 0)
      .sort((a, b) => b.weight.period - a.weight.period));
  }

  #callees() {
    const { shape, tree, total } = this.calls;
    const boxes = [];
    for (let node = shape.firstChild[this.node]; node > 0; node = shape.nextSibling[node]) {
      const box = new Box(this.calls, false, this, tree.func[node]);
      box.node = node;
      total.addTo(box.weight, node);
      boxes.push(box);
    }
    return boxes;
  }

  /** Steps each path to its caller, and sorts the paths by that function. */
  #callers() {
    const { tree, self, shape } = this.calls;
    const { func, parent } = tree;
    const [own, from, to] = this.parent ? [this.trails, this.from, this.to] : [this.#allTrails(), 0, Infinity];
    const trails = new Int32Array(Math.min(to, own.length) - from);
    const end = from + trails.length;
    const { boxOf } = shape;
    /** @type {Box[]} */
    const boxes = [];
    for (let i = from; i < end; i += 2) {
      const node = this.parent ? parent[own[i]] : own[i];
      if (node === 0) continue;
      const box = boxes[(boxOf[func[node]] ||= boxes.push(new Box(this.calls, true, this, func[node]))) - 1];
      self.addTo(box.weight, own[i + 1]);
      box.to += 2;
    }
    let taken = 0;
    for (const box of boxes) {
      box.trails = trails;
      box.from = taken;
      taken += box.to;
      box.to = box.from;
    }
    for (let i = from; i < end; i += 2) {
      const node = this.parent ? parent[own[i]] : own[i];
      if (node === 0) continue;
      const box = boxes[boxOf[func[node]] - 1];
      trails[box.to++] = node;
      trails[box.to++] = own[i + 1];
    }
    for (const box of boxes) boxOf[box.func] = 0;
    return boxes;
  }

  #allTrails() {
    const { tree, self } = this.calls;
    const trails = new Int32Array(2 * tree.func.length);
    let end = 0;
    for (let node = 1; node < tree.func.length; node++) {
      if (self.has(node)) trails[end++] = trails[end++] = node;
    }
    return trails.subarray(0, end);
  }

  /**
   * The box's weight in a part of its samples.
   * @param {Calls} part
   */
  weightIn(part) {
    if (!this.inverted || !this.parent) return part.total.addTo(new Weight(), this.node);
    const sum = new Weight();
    for (let i = this.from; i < this.to; i += 2) part.self.addTo(sum, this.trails[i + 1]);
    return sum;
  }

  /** The boxes from the root down to this one. */
  get lineage() {
    /** @type {Box[]} */
    const boxes = [this];
    for (let box = this.parent; box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** The functions below the root, down to this box. */
  get path() {
    return this.lineage.slice(1).map((box) => box.func);
  }

  /**
   * Follows as much of a path as has samples.
   * @param {number[]} path
   */
  follow(path) {
    /** @type {Box} */
    let box = this;
    for (const func of path) {
      const next = box.children.find((child) => child.func === func);
      if (!next) break;
      box = next;
    }
    return box;
  }
}
