// Every cell at once. Only a decided change has a colour, and every cell names its verdict.

import { h } from "../frame/dom.js";
import { orWarn, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { tip } from "../frame/tooltip.js";
import { badge, select } from "../frame/widgets.js";
import {
  caseLabel,
  changeText,
  explainedCard,
  intervalText,
  measuredText,
  metricOf,
  remark,
  slowerMiddles,
  testLink,
  verdictText,
} from "./common.js";
import { caseColumn, gridColumns, gridRows } from "./grid.js";

const SHADES_FROM_PCT = [0, 10, 20, 50];

export function render(root, data, params) {
  const present = data.metrics.filter(({ name }) => data.results.some((result) => result.metric === name));
  const single = present.find(({ name }) => name === params.metric);
  const hasProfiles = present.some((metric) => metric.role === "profiled");
  const role = single?.role ?? (hasProfiles && params.metric === "profiled" ? "profiled" : "judged");
  const isShown = (metric) => (single ? metric === single : metric.role === role);
  const asked = orWarn(
    data.compared.find((name) => name === params.variant),
    "variant",
    "a version",
  );
  const variants = asked ? [asked] : data.compared;
  const results = data.results.filter((one) => isShown(metricOf(data, one.metric)) && variants.includes(one.variant));
  const named = (kind) => present.filter((one) => one.role === kind).map(({ name, title }) => [name, title]);
  const metrics = [
    ["", "all measured"],
    ...named("judged"),
    ...(hasProfiles ? [["profiled", "all under Scalene"], ...named("profiled")] : []),
  ];
  const all = gridRows(results);
  const kinds = [...data.verdicts, "output differs"].map((kind) => [kind, all.filter((row) => has(row, kind))]);
  const rows = new Map(kinds).get(params.verdict) ?? all;
  const reset = { "cells.page": null };
  const offered = kinds.filter(([kind, found]) => found.length || kind === params.verdict);
  const controls = [
    select(
      "Verdict",
      [["", `any (${all.length})`], ...offered.map(([kind, found]) => [kind, `${kind} (${found.length})`])],
      params.verdict,
      (verdict) => update({ verdict, ...reset }),
    ),
    data.compared.length > 1 &&
      select("Version", [["", "all"], ...data.compared], params.variant, (variant) => update({ variant, ...reset })),
    present.length > 1 && select("Metric", metrics, params.metric, (metric) => update({ metric, ...reset })),
  ];
  const worst = {
    key: "worst",
    title: "Worst",
    class: "worst",
    value: (row) => row.cells[0].verdict,
    sortValue: (row) => row.rank,
    format: (verdict, row) => badge(verdictText(row.cells[0]), verdict),
  };
  const name = caseColumn(single?.name);
  const marked = (label, row) => [
    name.format(label, row),
    slowerMiddles(data, row.cells[0].test, variants).length > 0 &&
      h("div", { class: "remarks footnote" }, "slower at middle sizes"),
  ];
  const columns = [{ ...name, format: marked }, worst, ...gridColumns(data, variants, results, changeColumn)];
  const grid = table({
    id: "cells",
    label: "Heatmap",
    columns,
    rows,
    sort: "worst",
    filter: true,
    controls,
    stackBelowPx: 0,
  });
  grid.classList.add("heatmap");
  const limits = new Set(results.map((result) => result.threshold_pct));
  const limit = limits.size === 1 ? `${[...limits][0]}%` : "its threshold";
  const explanation =
    role === "judged"
      ? `The change against ${data.baseline}: red is worse, green is better, and "same" means a change within ${limit}. Choose a result to see its runs.`
      : "Times under Scalene explain a change. They include its overhead, and never fail the comparison.";
  root.append(explainedCard("Heatmap", explanation, grid));
}

function has(row, kind) {
  return row.cells.some((cell) => cell.verdict === kind || `output ${cell.output}` === kind);
}

function changeColumn(metric, cellOf) {
  const value = (row) => cellOf(row)?.shown_pct ?? null;
  return {
    title: metric.short,
    csvTitle: `${metric.name} change (%)`,
    help: `${metric.title}; ${metric.lower_is_better ? "lower" : "higher"} is better`,
    unit: "%",
    class: "cell",
    value,
    // So that the first click puts the worst on top, whichever way the metric points.
    sortValue: (row) => cellOf(row)?.loss,
    format: (_, row) => (cellOf(row) ? cell(cellOf(row), metric) : null),
  };
}

function cell(result, metric) {
  const { verdict, shown_pct: change } = result;
  const decided = verdict === "worse" || verdict === "better";
  const shade = decided ? ` shade-${SHADES_FROM_PCT.findLastIndex((from) => Math.abs(change) >= from)}` : "";
  const differs = result.output === "differs";
  const anchor = h(
    "a",
    { href: testLink(result), class: verdict + shade },
    change !== null && h("span", {}, changeText(result)),
    h("small", {}, verdictText(result), differs && " ≠"),
  );
  const lines = () => [
    `${caseLabel(result)} on ${result.variant}`,
    `${metric.title}: ${measuredText(result, "baseline", metric.unit)} → ${measuredText(result, "value", metric.unit)}`,
    change !== null && `Interval: ${intervalText(result)}; threshold ${result.threshold_pct}%`,
    result.lengthened && "† Both versions shared one CPU",
    remark(result),
    differs && "≠ The output differs from the baseline's",
  ];
  return tip(anchor, () => lines().filter(Boolean).join("\n"));
}
