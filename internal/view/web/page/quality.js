import { byId, element, hint } from "./dom.js";
import { grouped, percent } from "./figures.js";
/** @import { Shape } from "./shape.js" */

/** A gap in more than this part of the samples is shown in the page's header. */
const noticeableGap = 0.01;

/**
 * Counts what all the samples of an event lack, whichever of them are picked.
 * @param {Shape} shape
 */
function findGaps(shape) {
  const { meta, tree, owner } = shape;
  const { node, count } = tree.current;
  const isCut = shape.under(Uint8Array.from(meta.functions, (f) => Number(f.kind === "truncated")));
  let [all, truncated, unnamed] = [0, 0, 0];
  for (let i = 0; i < node.length; i++) {
    all += count[i];
    if (isCut[node[i]]) truncated += count[i];
    if (meta.functions[tree.func[owner[node[i]]]].unnamed) unnamed += count[i];
  }
  const { lost, read } = meta.current;
  return [
    { name: "lost", count: lost, of: lost + read, meaning: "dropped by the kernel while recording" },
    { name: "truncated", count: truncated, of: all, meaning: "known to lack their outer callers" },
    { name: "unnamed", count: unnamed, of: all, meaning: "in code with no function name" },
  ];
}

/** @param {Shape} shape */
export function showQuality(shape) {
  const { current, baseline } = shape.meta;
  const gaps = findGaps(shape);
  const large = gaps.filter((gap) => gap.count > noticeableGap * gap.of);
  byId("gaps").hidden = large.length === 0;
  byId("gaps").textContent = large.map((gap) => `${percent(gap.count, gap.of)} ${gap.name}`).join(", ");

  const shown = shape.tree.current.count.reduce((sum, count) => sum + count, 0);
  const figures = gaps.flatMap((gap) => [
    element("dt", {}, element("b", {}, `${percent(gap.count, gap.of)} ${gap.name}`)),
    element("dd", {}, `${grouped(gap.count)} of ${grouped(gap.of)} samples, ${gap.meaning}`),
  ]);
  const notes = (/** @type {string[]} */ texts = []) => texts.map((text) => element("p", {}, `${text}.`));
  const pane = byId("quality");
  pane.replaceChildren(element("h3", {}, current.name), element("dl", {}, ...figures), ...notes(current.notes));
  if (shown < current.read) {
    pane.append(hint(`Shares are of ${grouped(shown)} samples. The rest of the recording's ${grouped(current.read)} are of other events, or were filtered out.`));
  }
  if (baseline) {
    pane.append(element("h3", {}, `Baseline: ${baseline.name}`), hint(`${grouped(baseline.read)} samples, ${grouped(baseline.lost)} lost`), ...notes(baseline.notes));
  }
}
