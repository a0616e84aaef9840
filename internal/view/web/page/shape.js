/** @import { Meta, Tree } from "./data.js" */

/** What follows from a tree's paths, whichever samples are picked. */
export class Shape {
  /** @type {Uint8Array | undefined} */
  #outermost;

  /**
   * @param {Meta} meta
   * @param {Tree} tree
   */
  constructor(meta, tree) {
    const { parent, func } = tree;
    const inlined = Uint8Array.from(meta.functions, (f) => Number(f.kind === "inlined"));
    const [firstChild, nextSibling, owner] = [0, 1, 2].map(() => new Int32Array(parent.length));
    for (let node = parent.length - 1; node > 0; node--) {
      nextSibling[node] = firstChild[parent[node]];
      firstChild[parent[node]] = node;
    }
    for (let node = 1; node < parent.length; node++) owner[node] = inlined[func[node]] ? owner[parent[node]] : node;
    this.meta = meta;
    this.tree = tree;
    this.firstChild = firstChild;
    this.nextSibling = nextSibling;
    /** The node that a path's own time is charged to: as in a report, never an inlined function. */
    this.owner = owner;
    /** Scratch for boxes: by function, one more than its place among some. All zero between uses. */
    this.boxOf = new Int32Array(meta.functions.length);
  }

  /** Marks the nodes that no call of the same function encloses, so that recursion counts once. */
  get outermost() {
    return (this.#outermost ??= this.firstOnPath(this.tree.func));
  }

  /**
   * Marks the nodes of some functions, and all the nodes below those.
   * @param {Uint8Array} marked By function.
   */
  under(marked) {
    const { func, parent } = this.tree;
    const covered = new Uint8Array(func.length);
    for (let node = 1; node < func.length; node++) covered[node] = covered[parent[node]] | marked[func[node]];
    return covered;
  }

  /**
   * Marks the nodes that have no ancestor with the same key.
   * @param {Int32Array} keys By node, a function's number.
   */
  firstOnPath(keys) {
    const { firstChild, nextSibling } = this;
    const parent = this.tree.parent;
    const first = new Uint8Array(keys.length);
    const open = new Int32Array(this.meta.functions.length);
    for (let node = firstChild[0]; node > 0; ) {
      first[node] = Number(open[keys[node]]++ === 0);
      if (firstChild[node]) {
        node = firstChild[node];
        continue;
      }
      for (open[keys[node]]--; node > 0 && !nextSibling[node]; open[keys[node]]--) node = parent[node];
      node = nextSibling[node];
    }
    return first;
  }
}
