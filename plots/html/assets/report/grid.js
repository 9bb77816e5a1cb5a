// The results as a grid: a row for each case, a column for each variant and metric.

import { h } from "../frame/dom.js";
import { MISSING, number } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { table } from "../frame/table.js";
import { caseKey, caseLabel, metricLabel, testLink } from "./common.js";

/** In the order of each case's first result, which `rank` keeps. */
export function gridRows(results) {
  return [...groupBy(results, caseKey).values()].map((cells, rank) => ({ label: caseLabel(cells[0]), cells, rank }));
}

/** A name leads to the worst of the variants that its row shows, and to `metric` if one is given. */
export function caseColumn(metric) {
  const format = (label, { cells: [worst] }) => h("a", { href: testLink({ ...worst, metric }) }, label);
  return { key: "test", title: "Test", class: "name", value: (row) => row.label, format };
}

/** `describe(metric, cellOf)` gives what is special about a column; cellOf(row) is its result there, if any. */
export function gridColumns(data, variants, results, describe) {
  const present = new Set(results.map((result) => result.metric));
  const metrics = data.metrics.filter((metric) => present.has(metric.name));
  return variants.flatMap((variant) =>
    metrics.map((metric) => {
      const cellOf = (row) => row.cells.find((cell) => cell.variant === variant && cell.metric === metric.name);
      return { key: `${metric.name}:${variant}`, group: variant, numeric: true, ...describe(metric, cellOf) };
    }),
  );
}

/** The medians themselves, for a report with nothing to compare. */
export function valuesTable(data) {
  const places = new Map(data.cases.map((one, place) => [caseKey(one), place]));
  const results = [...data.results].sort((a, b) => places.get(caseKey(a)) - places.get(caseKey(b)));
  const columns = gridColumns(data, data.variants, results, (metric, cellOf) => ({
    title: metricLabel(metric),
    unit: metric.unit,
    value: (row) => cellOf(row)?.value,
    format: (value, row) => {
      const cell = cellOf(row);
      return cell ? h("a", { href: testLink(cell) }, cell.verdict === "failed" ? "failed" : number(value)) : MISSING;
    },
  }));
  const rows = gridRows(results);
  return table({
    id: "values",
    label: "Measurements",
    columns: [caseColumn(), ...columns],
    rows,
    empty: "No test finished.",
  });
}
