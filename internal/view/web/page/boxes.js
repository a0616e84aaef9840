import { Weight } from "./calls.js";
/** @import { Calls } from "./calls.js" */

/** One box of a flame graph. Its children are worked out only once it is wide enough to be drawn. */
export class Box {
  /** @type {Box[] | undefined} */
  #children;
  weight = new Weight();
  depth = 0;
  /**
   * The nodes that the box has reached. Only an inverted graph's has more than one.
   * @type {number[]}
   */
  nodes = [];
  /**
   * In an inverted graph, the node that each of those paths started from.
   * @type {number[]}
   */
  origins = [];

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
      this.nodes = [0];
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
    for (let node = shape.firstChild[this.nodes[0]]; node > 0; node = shape.nextSibling[node]) {
      const box = new Box(this.calls, false, this, tree.func[node]);
      box.nodes.push(node);
      total.addTo(box.weight, node);
      boxes.push(box);
    }
    return boxes;
  }

  #callers() {
    const { tree, self } = this.calls;
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    const reach = (/** @type {number} */ node, /** @type {number} */ origin) => {
      let box = boxes.get(tree.func[node]);
      if (!box) boxes.set(tree.func[node], (box = new Box(this.calls, true, this, tree.func[node])));
      box.nodes.push(node);
      box.origins.push(origin);
      self.addTo(box.weight, origin);
    };
    for (let node = 1; !this.parent && node < tree.func.length; node++) {
      if (self.has(node)) reach(node, node);
    }
    for (let i = 0; i < this.origins.length; i++) {
      if (tree.parent[this.nodes[i]] > 0) reach(tree.parent[this.nodes[i]], this.origins[i]);
    }
    return [...boxes.values()];
  }

  /**
   * The box's weight in a part of its samples.
   * @param {Calls} part
   */
  weightIn(part) {
    if (!this.inverted || !this.parent) return part.total.addTo(new Weight(), this.nodes[0]);
    return this.origins.reduce((sum, origin) => part.self.addTo(sum, origin), new Weight());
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
