// Reads what Graph.encode in page.go wrote.

/**
 * @typedef {{name: string, read: number, lost: number, notes?: string[]}} Recording
 * @typedef {{name: string, object: string, kind: string, fill: string, labels: string[], unnamed?: boolean}} Func
 * @typedef {{name: string, shades: string[]}} Swatch
 * @typedef {{name: string, isTime: boolean, nodes: number, samples: number, baselineSamples: number, deviations: number}} EventMeta
 *
 * @typedef {object} Meta
 * @property {Recording} current
 * @property {Recording | null} baseline
 * @property {EventMeta[]} events
 * @property {Func[]} functions
 * @property {{name: string, pid: number, tid: number}[]} threads
 * @property {{name: string, text?: string}[]} lines The first stands for no line.
 * @property {{start: number, slice: number, slices: number}} time In milliseconds.
 * @property {{kinds: Swatch[], more: Swatch, less: Swatch, noise: Swatch}} palette
 *
 * @typedef {{node: Int32Array, count: Float64Array, period: Float64Array}} Samples
 *
 * @typedef {object} Tree The call paths of one event. A parent comes before its children, and node 0 is the root.
 * @property {EventMeta} event
 * @property {Int32Array} parent By node.
 * @property {Int32Array} func By node.
 * @property {Samples} current
 * @property {Samples} baseline
 * @property {Int32Array} thread By current sample, as are slice and line.
 * @property {Int32Array} slice
 * @property {Int32Array} line
 */

class Varints {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /**
   * @template {Int32Array | Float64Array} T
   * @param {T} column
   */
  fill(column) {
    const bytes = this.bytes;
    let at = this.at;
    for (let i = 0; i < column.length; i++) {
      let byte = bytes[at++];
      let value = byte & 127;
      for (let scale = 128; byte > 127; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 127) * scale;
      }
      column[i] = value;
    }
    this.at = at;
    return column;
  }

  /** @param {number} length */
  ids(length) {
    return this.fill(new Int32Array(length));
  }

  /** @param {number} length */
  samples(length) {
    const node = this.ids(length);
    for (let i = 0, previous = 0; i < length; i++) {
      previous = node[i] = previous + ((node[i] >>> 1) ^ -(node[i] & 1));
    }
    return { node, count: this.fill(new Float64Array(length)), period: this.fill(new Float64Array(length)) };
  }

  /**
   * @param {EventMeta} event
   * @returns {Tree}
   */
  tree(event) {
    const parent = this.ids(event.nodes);
    for (let node = 0; node < parent.length; node++) parent[node] = node - parent[node];
    return {
      event,
      parent,
      func: this.ids(event.nodes),
      current: this.samples(event.samples),
      baseline: this.samples(event.baselineSamples),
      thread: this.ids(event.samples),
      slice: this.ids(event.samples),
      line: this.ids(event.samples),
    };
  }
}

/** @param {string} base64 */
export async function decode(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const reader = new Varints(new Uint8Array(await new Response(stream).arrayBuffer()));
  const [length] = reader.ids(1);
  /** @type {Meta} */
  const meta = JSON.parse(new TextDecoder().decode(reader.bytes.subarray(reader.at, reader.at + length)));
  reader.at += length;
  return { meta, trees: meta.events.map((event) => reader.tree(event)) };
}
