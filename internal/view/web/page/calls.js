/** @import { Shape } from "./shape.js" */

/** How much some samples count for, in the recording and in its baseline. */
export class Weight {
  count = 0;
  period = 0;
  baseCount = 0;
  basePeriod = 0;

  get isEmpty() {
    return this.count + this.period + this.baseCount === 0;
  }
}

/** A weight for each node of a tree. Without a baseline it takes half the memory. */
class NodeWeights {
  /**
   * @param {number} nodes
   * @param {boolean} hasBaseline
   */
  constructor(nodes, hasBaseline) {
    this.stride = hasBaseline ? 4 : 2;
    this.values = new Float64Array(nodes * this.stride);
  }

  /**
   * @param {Weight} sum
   * @param {number} node
   */
  addTo(sum, node) {
    const at = node * this.stride;
    sum.count += this.values[at];
    sum.period += this.values[at + 1];
    if (this.stride > 2) {
      sum.baseCount += this.values[at + 2];
      sum.basePeriod += this.values[at + 3];
    }
    return sum;
  }

  /** @param {number} node */
  has(node) {
    const at = node * this.stride;
    return this.values[at] + this.values[at + 1] > 0 || (this.stride > 2 && this.values[at + 2] > 0);
  }

  /**
   * @param {number} node
   * @param {number} count
   * @param {number} period
   * @param {0 | 2} side
   */
  charge(node, count, period, side) {
    this.values[node * this.stride + side] += count;
    this.values[node * this.stride + side + 1] += period;
  }

  /** @param {Int32Array} parent */
  accumulate(parent) {
    const { values, stride } = this;
    for (let node = parent.length - 1; node > 0; node--) {
      for (let i = 0; i < stride; i++) values[parent[node] * stride + i] += values[node * stride + i];
    }
  }
}

/**
 * @typedef {{thread: number, from: number, to: number}} Picked A thread or -1, and slices from one up to another.
 * @typedef {{func: number, self: Weight, total: Weight}} FunctionRow
 * @typedef {{func: number, weight: Weight}} CallRow
 * @typedef {{func: number, line: number, weight: Weight}} LineRow
 */

/** The sums of the samples that the reader has picked. Every number on the page comes from here. */
export class Calls {
  /** @type {FunctionRow[] | undefined} */
  #functions;
  /** @type {LineRow[] | undefined} */
  #lines;

  /**
   * @param {Shape} shape
   * @param {Picked} picked
   * @param {Uint8Array} [ends] By node, whether paths that end there count.
   */
  constructor(shape, picked, ends) {
    const { meta, tree, owner } = shape;
    this.shape = shape;
    this.meta = meta;
    this.tree = tree;
    this.picked = picked;
    this.self = new NodeWeights(tree.parent.length, meta.baseline !== null);
    this.total = new NodeWeights(tree.parent.length, meta.baseline !== null);
    for (const [samples, side] of /** @type {const} */ ([[tree.current, 0], [tree.baseline, 2]])) {
      for (let i = 0; i < samples.node.length; i++) {
        if (ends && !ends[samples.node[i]]) continue;
        const kept = side !== 0 || this.keeps(i);
        const isWait = side === 0 && meta.functions[tree.func[samples.node[i]]].kind === "waiting";
        const period = isWait ? this.#waited(i) : kept ? samples.period[i] : 0;
        if (!kept && period === 0) continue;
        const count = kept ? samples.count[i] : 0;
        this.self.charge(owner[samples.node[i]], count, period, side);
        this.total.charge(samples.node[i], count, period, side);
      }
    }
    this.total.accumulate(tree.parent);
    this.whole = this.total.addTo(new Weight(), 0);
  }

  /** @param {number} sample */
  keeps(sample) {
    const { thread, from, to } = this.picked;
    const slice = this.tree.slice[sample];
    return slice >= from && slice < to && (thread < 0 || this.tree.thread[sample] === thread);
  }

  /**
   * The picked part of a wait. One that is longer than a slice fills its own and those before it.
   * @param {number} sample
   */
  #waited(sample) {
    const { thread, from, to } = this.picked;
    const [length, period] = [this.meta.time.slice * 1e6, this.tree.current.period[sample]];
    if (length === 0 || period <= length) return this.keeps(sample) ? period : 0;
    if (thread >= 0 && this.tree.thread[sample] !== thread) return 0;
    const end = (this.tree.slice[sample] + 1) * length;
    return Math.max(Math.min(end, to * length) - Math.max(end - period, from > 0 ? from * length : -Infinity), 0);
  }

  /** By function's number, including those with no samples. */
  get functions() {
    if (!this.#functions) {
      const rows = this.meta.functions.map((_, func) => ({ func, self: new Weight(), total: new Weight() }));
      const outermost = this.shape.outermost;
      this.tree.func.forEach((func, node) => {
        this.self.addTo(rows[func].self, node);
        if (outermost[node]) this.total.addTo(rows[func].total, node);
      });
      this.#functions = rows;
    }
    return this.#functions;
  }

  /** The sampled lines of each function. */
  get lines() {
    if (!this.#lines) {
      const { line, current, func } = this.tree;
      /** @type {Map<number, LineRow>} */
      const rows = new Map();
      for (let i = 0; i < line.length; i++) {
        if (line[i] === 0 || !this.keeps(i)) continue;
        const owner = func[this.shape.owner[current.node[i]]];
        const key = owner * this.meta.lines.length + line[i];
        let row = rows.get(key);
        if (!row) rows.set(key, (row = { func: owner, line: line[i], weight: new Weight() }));
        row.weight.count += current.count[i];
        row.weight.period += current.period[i];
      }
      this.#lines = [...rows.values()];
    }
    return this.#lines;
  }

  /**
   * The functions that call one, or that it calls. A sample counts once for each, however often its path has the call.
   * @param {number} target
   * @param {"callers" | "callees"} direction
   * @returns {CallRow[]}
   */
  neighbours(target, direction) {
    const { func, parent } = this.tree;
    const others = func.map((own, node) => {
      const caller = func[parent[node]];
      if (direction === "callers") return own === target ? caller : 0;
      return caller === target ? own : 0;
    });
    const first = this.shape.firstOnPath(others);
    /** @type {Map<number, CallRow>} */
    const rows = new Map();
    others.forEach((other, node) => {
      if (other === 0 || !first[node] || !this.total.has(node)) return;
      const row = rows.get(other) ?? { func: other, weight: new Weight() };
      rows.set(other, row);
      this.total.addTo(row.weight, node);
    });
    return [...rows.values()];
  }

  /**
   * The part of the picked samples whose paths have any of some functions.
   * @param {Uint8Array} marked By function.
   */
  through(marked) {
    return new Calls(this.shape, this.picked, this.shape.under(marked));
  }
}
