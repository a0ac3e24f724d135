// A case's outcome as Markdown.

import { percentile } from "./measure.js";

/** @param {number} value */
export const figure = (value) => value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0);

/**
 * @param {import("./measure.js").Case} benchmark
 * @param {Map<string, import("./measure.js").Outcome>} outcomes This case's, and those before it.
 */
export function report({ name, about, targets = [] }, outcomes) {
  /** @type {import("./targets.js").Medians} */
  const median = (label, caseName = name) => {
    const row = outcomes.get(caseName)?.rows.find((row) => row.label === label);
    return row && !row.error ? percentile(row.times, 0.5) : NaN;
  };
  const { rows = [], notes = [] } = outcomes.get(name) ?? {};
  const cells = rows.map(({ label, times, error }) => {
    if (error) return [label, "failed", "", "", ""];
    const ratio = median(label) / median(rows[0].label);
    return [
      label,
      figure(median(label)),
      figure(percentile(times, 0.99)),
      ratio ? `${figure(ratio)}x` : "",
      `${times.length}`,
    ];
  });
  const verdicts = targets.map((target) => {
    const { goal, found, unit, met } = target(median);
    return `Target, ${goal}: ${Number.isNaN(found) ? "not measured" : `${figure(found)}${unit}, ${met ? "met" : "MISSED"}`}`;
  });
  const failures = rows.filter(({ error }) => error).map(({ label, error }) => `${label} failed: ${error}`);
  const remarks = [...verdicts, ...failures, ...notes].map((line) => `- ${line}`);
  return [
    "",
    `## ${name}`,
    about,
    "",
    ...table(["", "median ms", "p99 ms", "ratio", "rounds"], cells),
    "",
    ...remarks,
  ].join("\n");
}

/** @param {string[]} head @param {string[][]} body */
export function table(head, body) {
  const widths = head.map((title, column) => Math.max(title.length, ...body.map((row) => row[column].length)));
  const rule = widths.map((width, column) => (column ? ":" : "-").padStart(width, "-"));
  return [head, rule, ...body].map(
    (row) =>
      `| ${row.map((cell, column) => (column ? cell.padStart(widths[column]) : cell.padEnd(widths[0]))).join(" | ")} |`,
  );
}
