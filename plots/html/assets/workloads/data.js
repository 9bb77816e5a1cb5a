// The workloads as plots/html/workload_data.py sends them, made convenient.

import { groupBy } from "../frame/lists.js";

const prepared = new WeakSet();
const MAIN_STATISTICS = ["Avg", "Value", "Median"];

/** Gives the workloads, each with `metrics`, `total_ns` and `calls`. Workloads and kernels know their `place`. */
export function workloadsOf(data) {
  if (prepared.has(data)) return data.workloads;
  prepared.add(data);
  const catalogues = data.catalogues.map(metricsOf);
  data.workloads.forEach((workload, place) => {
    const { kernels } = workload;
    const timed = kernels.filter((kernel) => kernel.total_ns !== undefined);
    workload.place = place;
    workload.metrics = catalogues[workload.catalogue];
    workload.calls = kernels.reduce((sum, kernel) => sum + kernel.calls, 0);
    workload.total_ns = timed.length ? timed.reduce((sum, kernel) => sum + kernel.total_ns, 0) : undefined;
    kernels.forEach((kernel, rank) => {
      kernel.place = rank;
      // Where a long name is cut, the rank still tells two kernels apart.
      kernel.ranked = `${rank + 1}. ${kernel.short}`;
      kernel.share = (100 * kernel.total_ns) / workload.total_ns;
    });
  });
  return data.workloads;
}

function metricsOf(catalogue) {
  let next = 0;
  const metrics = catalogue.map(([table, sub, name, statistics, unit, description, id, kind]) => {
    const slot = next;
    next += statistics.length;
    // The rows of a per-channel table are named by a bare number, and a channel's counter ends in one.
    const title = /^\d+$/.test(name) ? `${sub}, channel ${name}` : name;
    const perChannel = title !== name || /\[\d+\]$/.test(name);
    return { table, sub, name, title, statistics, unit, description, id, kind, slot, perChannel };
  });
  for (const namesakes of groupBy(metrics, (metric) => metric.title.toLowerCase()).values()) locate(namesakes);
  return metrics;
}

/** Gives each metric `where`, the first description that tells it from its namesakes, and `label`, a title with that. */
function locate(namesakes) {
  const ways = [
    (one) => (one.kind === "counter" || !one.sub ? one.table : one.sub),
    (one) => one.table,
    (one) => [...new Set([one.table, one.sub])].filter(Boolean).join(", "),
    (one) => `${one.sub || one.table} ${one.id || `no. ${namesakes.indexOf(one) + 1}`}`,
  ];
  const way = ways.find((where) => new Set(namesakes.map(where)).size === namesakes.length) ?? ways.at(-1);
  for (const one of namesakes) {
    one.where = way(one);
    one.label = namesakes.length > 1 ? `${one.title}, ${one.where}` : one.title;
  }
}

/** Of a kernel or a whole workload; null where there is none. */
export function valueIn(owner, metric, statistic) {
  const place = metric.statistics.indexOf(statistic);
  return place < 0 ? null : (owner.values[metric.slot + place] ?? null);
}

/** The one that stands for the metric; or all of them, where they are columns such as "L2 Read" and "L2 Write". */
export function mainStatistics(metric) {
  const main = MAIN_STATISTICS.find((name) => metric.statistics.includes(name));
  return main ? [main] : metric.statistics;
}

/** For a place that the address names. */
export function at(items, text) {
  return /^\d+$/.test(text ?? "") ? items[Number(text)] : undefined;
}
