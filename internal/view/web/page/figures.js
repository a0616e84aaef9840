import { span } from "./dom.js";
/** @import { Calls, Weight } from "./calls.js" */

/** @param {number} n */
export function grouped(n) {
  return String(Math.round(n)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const value = (100 * part) / (whole || 1);
  // Only odd eighths lie exactly between two results. A report rounds those to even, where toFixed rounds up.
  return `${(value % 0.5 === 0.125 ? value - 0.001 : value).toFixed(2)}%`;
}

/** @param {number} count */
export function sampleCount(count) {
  return `${grouped(count)} ${count === 1 ? "sample" : "samples"}`;
}

/** Spells the weights of one event, and judges their change from the baseline. */
export class Figures {
  /**
   * @param {Calls} calls
   * @param {boolean} byShare Whether the baseline is scaled to the same total.
   */
  constructor(calls, byShare) {
    this.whole = calls.whole;
    this.event = calls.tree.event;
    this.palette = calls.meta.palette;
    this.hasBaseline = calls.meta.baseline !== null;
    this.byShare = byShare;
    this.scale = byShare ? this.whole.period / (this.whole.basePeriod || 1) : 1;
  }

  /** @param {Weight} weight */
  share(weight) {
    return percent(weight.period, this.whole.period);
  }

  /** @param {Weight} weight */
  baseShare(weight) {
    return percent(weight.basePeriod, this.whole.basePeriod);
  }

  /** @param {number} period */
  amount(period) {
    if (!this.event.isTime) return grouped(period);
    const power = Math.min(Math.floor(Math.log10(period || 1e6) / 3), 3);
    const value = period / 1000 ** Math.max(power, 0);
    return `${value.toFixed(value < 100 ? 2 : 1)} ${["ns", "µs", "ms", "s"][Math.max(power, 0)]}`;
  }

  /** @param {number} period */
  amountWithUnit(period) {
    return this.event.isTime ? this.amount(period) : `${this.amount(period)} events`;
  }

  /** @param {Weight} weight */
  delta(weight) {
    return weight.period - weight.basePeriod * this.scale;
  }

  /**
   * The same test as that of `perfx diff`: the variance of a number of samples is that number.
   * @param {Weight} weight
   */
  verdict(weight) {
    const variance = weight.period ** 2 / (weight.count || 1) + (weight.basePeriod * this.scale) ** 2 / (weight.baseCount || 1);
    if (Math.abs(this.delta(weight)) <= this.event.deviations * Math.sqrt(variance)) return "noise";
    return this.delta(weight) > 0 ? "more" : "less";
  }

  /** @param {Weight} weight */
  change(weight) {
    const delta = this.delta(weight);
    const size = this.byShare ? percent(Math.abs(delta), this.whole.period) : this.amount(Math.abs(delta));
    const verdict = this.verdict(weight);
    return span(`${delta < 0 ? "−" : "+"}${size}`, verdict === "noise" ? "muted" : verdict);
  }

  /**
   * Twice or half as much has the strongest shade.
   * @param {Weight} weight
   */
  changeFill(weight) {
    const { shades } = this.palette[this.verdict(weight)];
    const strength = (2 * Math.abs(this.delta(weight))) / Math.max(weight.period, weight.basePeriod * this.scale, 1);
    return shades[Math.min(Math.floor(strength * (shades.length - 1)), shades.length - 1)];
  }

  /** @param {Weight} weight */
  describe(weight) {
    const parts = [span(`${this.share(weight)} · ${this.amountWithUnit(weight.period)} · ${sampleCount(weight.count)}`)];
    if (this.hasBaseline) {
      const baseline = span(`baseline ${this.baseShare(weight)} · ${this.amountWithUnit(weight.basePeriod)} · `, "muted");
      baseline.append(this.change(weight), this.verdict(weight) === "noise" ? ", within noise" : "");
      parts.push(baseline);
    }
    return parts;
  }
}
