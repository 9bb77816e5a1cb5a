// The tables of the comparison. They show differences; whether one is real, only a verdict of the main command can say.

import { timeColumn } from "../frame/columns.js";
import { h } from "../frame/dom.js";
import { integer, number, percent } from "../frame/format.js";
import { link, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card, choices, select } from "../frame/widgets.js";
import { change, differentSettings, matchKernels, matchMetrics } from "./matching.js";
import { boundBadge, derivedNote, muted, nameColumn, whyEmpty } from "./parts.js";

const THRESHOLDS = [0, 1, 5, 10, 25];
const EVERY = "All";

function changeColumn(value, instead) {
  const format = (amount, row) => {
    const reason = instead(row);
    if (reason) return badge(reason, "missing");
    return h("span", { class: amount > 0 ? "gpu-up" : amount < 0 ? "gpu-down" : null }, percent(amount, amount !== 0));
  };
  return { key: "change", title: "Change", unit: "%", numeric: true, value, format };
}

export function kernelDifferences(a, b) {
  const href = ({ left, right }) =>
    left && right ? link("gpu-comparison", { a: a.place, ak: left.place, b: b.place, bk: right.place }) : null;
  const side = (group, key) => [
    { key: `${key}Calls`, title: "Calls", group, numeric: true, format: integer, value: (row) => row[key]?.calls },
    timeColumn(`${key}Total`, "Total", { group, value: (row) => row[key]?.total_ns }),
    timeColumn(`${key}Mean`, "Mean", { group, value: (row) => row[key]?.mean_ns }),
  ];
  const ofMean = changeColumn(
    (row) => change(row.left?.mean_ns, row.right?.mean_ns),
    (row) => (row.left ? !row.right && "only in A" : "only in B"),
  );
  const columns = [
    nameColumn(href),
    ...side("A", "left"),
    ...side("B", "right"),
    { ...ofMean, title: "Change of mean" },
  ];
  return card(
    "Kernels",
    table({ id: "kernels", label: "Kernels compared", columns, rows: matchKernels(a, b), pageSize: 15 }),
  );
}

export function timingDifferences(a, b) {
  const timing = ({ workload, owner }, key) => (owner === workload && key !== "total_ns" ? null : owner[key]);
  const keys = { Total: "total_ns", Mean: "mean_ns", Median: "median_ns", Min: "min_ns", Max: "max_ns" };
  const rows = Object.entries(keys).map(([name, key]) => ({ name, a: timing(a, key), b: timing(b, key) }));
  const columns = [
    { key: "name", title: "Duration" },
    timeColumn("a", "A"),
    timeColumn("b", "B"),
    changeColumn(
      (row) => change(row.a, row.b),
      () => "",
    ),
  ];
  const calls = muted(`Dispatches: ${integer(a.owner.calls)} in A, ${integer(b.owner.calls)} in B.`);
  return card("Time", calls, table({ label: "Time compared", columns, rows, exportable: false }));
}

export function boundDifferences(a, b) {
  const line = (letter, { owner: { bound } }) =>
    bound &&
    h("p", {}, h("strong", {}, `${letter} `), boundBadge(bound), ` ${[bound.reason, ...bound.missing].join(" ")}`);
  return card("What bounds each", line("A", a), line("B", b));
}

export function metricDifferences(a, b, params) {
  const empty = [a, b].find(({ owner }) => !owner.values.length);
  if (empty) return card("Metrics", muted(`${empty === a ? "A" : "B"}: ${whyEmpty(empty.workload, empty.owner)}`));
  const all = matchMetrics(a, b);
  const categories = [EVERY, ...new Set(all.map((row) => row.metric.table))];
  const category = categories.includes(params.category) ? params.category : EVERY;
  const statistics = params.statistics === "all" ? "all" : "main";
  const threshold = THRESHOLDS.find((value) => String(value) === params.over) ?? 5;
  const inCategory = all.filter((row) => [EVERY, row.metric.table].includes(category));
  // Hundreds of channels would bury the rest, and two kinds of GPU do not even have the same ones.
  const hasTotals = inCategory.some((row) => !row.metric.perChannel);
  const buries = (row) => hasTotals && row.metric.perChannel;
  const rows = statistics === "all" ? inCategory : inCategory.filter((row) => row.main && !buries(row));
  const channels = statistics === "main" && inCategory.some(buries);
  const differs = (row) => row.both && (row.change === null || Math.abs(row.change) > threshold);
  const kinds = [
    ["both", "On both sides", rows.filter((row) => row.both)],
    ["different", `Over ${threshold}% apart`, rows.filter(differs)],
    ["a", "Only in A", rows.filter((row) => row.b === null)],
    ["b", "Only in B", rows.filter((row) => row.a === null)],
    ["all", "All", rows],
  ];
  const [show, , shown] = kinds.find(([key]) => key === params.show) ?? (kinds[0][2].length ? kinds[0] : kinds.at(-1));
  const set = (name) => (value) => update({ [name]: value, "metrics.page": "" });
  const controls = [
    select("Category", categories, category, set("category")),
    select(
      "Statistics",
      [
        ["main", "Main"],
        ["all", "All"],
      ],
      statistics,
      set("statistics"),
    ),
    select(
      "Threshold",
      THRESHOLDS.map((value) => [value, `${value}%`]),
      threshold,
      set("over"),
    ),
  ];
  const counted = kinds.map(([key, text, members]) => [key, `${text} (${integer(members.length)})`]);
  const rowClass = (row) => (differs(row) ? "gpu-differs" : null);
  return card(
    "Metrics",
    choices("Show", counted, show, set("show")),
    table({
      id: "metrics",
      label: "Metrics compared",
      columns: metricColumns(),
      rows: shown,
      filter: true,
      controls,
      rowClass,
    }),
    channels && muted("The values of single channels are left out. Statistics: All shows them."),
    derivedNote([...a.workload.metrics, ...b.workload.metrics]),
  );
}

function metricColumns() {
  const instead = (row) => {
    if (!row.both) return row.b === null ? "only in A" : "only in B";
    return row.clash ? "units differ" : row.change === null && "from zero";
  };
  return [
    {
      key: "metric",
      title: "Metric",
      class: "name",
      value: (row) => row.title,
      format: (title, row) => h("span", { title: row.metric.description || null }, title),
    },
    { key: "table", title: "Table", class: "muted name", value: (row) => row.metric.where },
    { key: "statistic", title: "Statistic", class: "muted" },
    { key: "a", title: "A", numeric: true },
    { key: "b", title: "B", numeric: true },
    { key: "difference", title: "B − A", numeric: true, format: (value) => (value > 0 ? "+" : "") + number(value) },
    changeColumn((row) => row.change, instead),
    { key: "unit", title: "Unit", class: "muted" },
  ];
}

export function settingDifferences(a, b) {
  const columns = [
    { key: "name", title: "Name", class: "mono" },
    { key: "part", title: "Of", class: "muted", value: (row) => (row.part === "system" ? "System" : "Configuration") },
    { key: "a", title: "A", class: "name" },
    { key: "b", title: "B", class: "name" },
  ];
  const options = { label: "Settings compared", columns, rows: differentSettings(a, b), empty: "They are the same." };
  return card("System and configuration, where they differ", table(options));
}
