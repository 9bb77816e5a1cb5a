// Columns and cards that several views show.

import { timeColumn } from "../frame/columns.js";
import { h } from "../frame/dom.js";
import { integer, percent } from "../frame/format.js";
import { table } from "../frame/table.js";
import { badge, card } from "../frame/widgets.js";
import { mainStatistics, valueIn } from "./data.js";

export function muted(...text) {
  return h("p", { class: "muted" }, text);
}

/** Text over a bar that is `share` percent of its cell. */
export function barred(text, share) {
  const width = `${Math.min(100, Math.max(0, share || 0))}%`;
  return h("span", { class: "gpu-barred", style: { "--width": width } }, text);
}

export function metricName(metric) {
  return h("span", { title: metric.description || null }, metric.title);
}

/** `href(kernel)` makes the name a link. A filter finds the name as shown and in full; the latter is exported. */
export function nameColumn(href) {
  const format = (name, row) =>
    h(href?.(row) ? "a" : "span", { href: href?.(row), title: name }, row.ranked ?? row.short);
  return {
    key: "name",
    title: "Kernel",
    class: "mono gpu-kernel",
    format,
    sortValue: (row) => row.short,
    alias: (row) => row.ranked ?? row.short,
  };
}

export function boundBadge({ kind, label, reason }) {
  const pill = badge(label, `gpu-${kind.split(" ").at(-1)}-bound`);
  pill.title = reason;
  return pill;
}

export function kernelColumns(href) {
  return [
    nameColumn(href),
    { key: "bound", title: "Bound", value: (row) => row.bound.label, format: (_, row) => boundBadge(row.bound) },
    { key: "calls", title: "Calls", numeric: true, format: integer },
    timeColumn("total_ns", "Total", { main: true }),
    { key: "share", title: "Share", unit: "%", numeric: true, format: (v) => barred(percent(v), v) },
    timeColumn("mean_ns", "Mean"),
    timeColumn("median_ns", "Median"),
    timeColumn("min_ns", "Min"),
    timeColumn("max_ns", "Max"),
  ];
}

/** Why a kernel or a whole workload shows none of some metrics. */
export function whyEmpty(workload, owner) {
  if (owner.values.length || !workload.metrics.length) {
    return "The recording lacks the counters for this, or a kind of GPU whose formulas are known.";
  }
  if (owner === workload) return "This database has metrics for each kernel only. Choose a kernel.";
  if (workload.kernels.some((kernel) => kernel.values.length)) return "No metrics were kept for this kernel.";
  return "This database has metrics for the whole workload only.";
}

export function derivedNote(metrics) {
  const text = "Worked out from the mean counters. An analysis database has rocprof-compute's own, fuller set.";
  return metrics.some((metric) => metric.kind === "derived") && muted(text);
}

export function peaksNote({ whyNoPeaks }) {
  return whyNoPeaks !== "" && muted(whyNoPeaks);
}

export function speedOfLight(workload, owner) {
  const metrics = owner.values.length
    ? workload.metrics.filter((one) => /^system speed.of.light/i.test(one.table))
    : [];
  if (!metrics.length) return card("Speed-of-Light", muted(whyEmpty(workload, owner)));
  const statistic = (title, more) => ({
    key: title,
    title,
    numeric: true,
    value: (m) => valueIn(owner, m, title),
    ...more,
  });
  const columns = [
    { key: "title", title: "Metric", class: "name", format: (_, metric) => metricName(metric) },
    statistic("Avg", { value: (metric) => valueIn(owner, metric, mainStatistics(metric)[0]) }),
    statistic("Peak"),
    { key: "unit", title: "Unit", class: "muted" },
    statistic("Percent of Peak", { format: (value) => barred(percent(value), value) }),
  ];
  const rows = table({ columns, rows: metrics, label: "Speed-of-Light", filter: false });
  return card(
    "Speed-of-Light",
    muted("How near each part of the GPU comes to its peak."),
    rows,
    peaksNote(workload),
    derivedNote(metrics),
  );
}
