// What a case's medians should show.

/**
 * @typedef {(label: string, caseName?: string) => number} Medians NaN for a contender that failed or did not run.
 * @typedef {(median: Medians) => { goal: string, found: number, unit: string, met: boolean }} Target
 */

/** The label of Drover's first door, which targets speak of unless they name another row. */
export const DROVER = "Drover (NATS)";

/** @param {number} factor @param {string[]} peers @returns {Target} */
export function fasterThan(factor, ...peers) {
  return (median) => {
    const finished = peers.map((peer) => median(peer)).filter(Number.isFinite);
    const found = (finished.length ? Math.min(...finished) : NaN) / median(DROVER);
    const whom = peers.length > 1 ? `the fastest of ${peers.join(", ")}` : peers[0];
    return { goal: `at least ${factor}x faster than ${whom}`, found, unit: "x", met: found >= factor };
  };
}

/** @param {number} ms @param {string} base @returns {Target} */
export function within(ms, base, label = DROVER) {
  return (median) => {
    const found = median(label) - median(base);
    return { goal: `within ${ms} ms of ${base}`, found, unit: " ms", met: found <= ms };
  };
}

/** @param {number} ms @returns {Target} */
export function under(ms) {
  return (median) => ({ goal: `under ${ms} ms`, found: median(DROVER), unit: " ms", met: median(DROVER) < ms });
}

/** @param {number} factor @param {{ label?: string, base?: string, baseCase?: string }} rows @returns {Target} */
export function atMostTimes(factor, { label = DROVER, base = label, baseCase }) {
  return (median) => {
    const found = median(label) / median(base, baseCase);
    return { goal: `at most ${factor}x the time of ${baseCase ?? base}`, found, unit: "x", met: found <= factor };
  };
}
