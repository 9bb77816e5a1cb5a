// The Comparison tab: for each kernel and API call, the change in count and time against the first trace.

import { timeColumn } from "../frame/columns.js";
import { fill, h } from "../frame/dom.js";
import { exactly } from "../frame/filter.js";
import { duration, integer, percent } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { orWarn, resume, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card, choices, select } from "../frame/widgets.js";
import { opening } from "./opening.js";
import { nameColumn } from "./tables.js";

const KINDS = { kernel: "Kernels", call: "API calls", copy: "Copies", marker: "Markers" };
const CAUTION =
  "Each trace is one run, so a change may be noise: this says where to look, and gives no verdict. " +
  "The largest change in time comes first. A time links to those events on the timeline.";

export function render(root, { traces, comparisons, labels }, params) {
  const asked = comparisons.find(({ trace }) => String(trace) === params.trace);
  const comparison = orWarn(asked, "trace", "a trace") ?? comparisons[0];
  const sides = { before: traces[0], after: traces[comparison.trace] };
  const later = comparisons.map(({ trace }) => [trace, traces[trace].name]);
  const byKind = groupBy(comparison.changes, (change) => change.kind);
  const kinds = Object.entries(KINDS).filter(([kind]) => byKind.has(kind));
  const kind = byKind.has(params.kind) ? params.kind : "";
  const totals = kinds.map(([one, name]) => ({
    name,
    before: sum(byKind.get(one), "before"),
    after: sum(byKind.get(one), "after"),
  }));
  const rows = byKind.get(kind) ?? comparison.changes;
  const controls = choices("Kind", [["", "All"], ...kinds], kind, (chosen) =>
    update({ kind: chosen, "changes.page": "" }),
  );
  const labelOf = new Map(labels);
  const named = [
    nameColumn(
      "Name",
      ({ name }) => name,
      ({ name }) => labelOf.get(name) ?? name,
    ),
    { key: "kind", title: "Kind" },
  ];
  const empty = "The traces have no kind of event in common.";
  fill(
    root,
    later.length > 1 && select("Trace", later, comparison.trace, (trace) => update({ trace })),
    opening(comparison.headline, [...sides.before.notes, ...sides.after.notes, ...comparison.notes]),
    card(
      `From ${sides.before.name} to ${sides.after.name}`,
      h("p", { class: "muted" }, CAUTION),
      table({
        columns: [{ key: "name", title: "Total" }, ...numbers(totals)],
        rows: totals,
        label: "Totals",
        empty,
        exportable: false,
      }),
    ),
    card(
      "",
      table({ columns: [...named, ...numbers(rows, sides)], rows, label: "Changes", id: "changes", controls, empty }),
    ),
  );
}

function sum(changes, side) {
  const add = (field) => changes.reduce((total, change) => total + change[side][field], 0);
  return { count: add("count"), time_ns: add("time_ns") };
}

function numbers(rows, sides) {
  const change = (field) => (row) => row.after[field] - row.before[field];
  const signed = (format) => (value) => (value > 0 ? "+" : "") + format(value);
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(change("time_ns")(row))), 1);
  const bar = (ns) => {
    const style = { "--share": `${(50 * Math.abs(ns)) / largest}%` };
    return [signed(duration)(ns), h("span", { class: `change-bar ${ns > 0 ? "more" : "less"}`, style })];
  };
  const time = (side) => (ns, row) => {
    if (!sides || !row[side].count) return duration(ns);
    return h("a", { href: resume(sides[side].timeline, { q: exactly(row.name), event: "" }) }, duration(ns));
  };
  const share = (row) => (row.before.time_ns ? (100 * change("time_ns")(row)) / row.before.time_ns : null);
  const shareText = (value, row) =>
    !row.before.count ? badge("new") : row.after.count ? percent(value, true) : badge("gone");
  const count = (key, title, value, format = integer) => ({ key, title, value, format, numeric: true, group: "Count" });
  const times = [
    timeColumn("before", "Before", { value: (row) => row.before.time_ns, format: time("before") }),
    timeColumn("after", "After", { value: (row) => row.after.time_ns, format: time("after") }),
    timeColumn("change", "Change", { value: change("time_ns"), format: bar }),
    { key: "share", title: "%", unit: "%", numeric: true, value: share, format: shareText },
  ];
  return [
    count("count-before", "Before", (row) => row.before.count),
    count("count-after", "After", (row) => row.after.count),
    count("count-change", "Change", change("count"), signed(integer)),
    ...times.map((column) => ({ ...column, group: "Time" })),
  ];
}
