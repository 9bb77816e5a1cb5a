// Pairs up the kernels, metrics and settings of two workloads by name. Ids are no use: versions renumber them.

import { groupBy } from "../frame/lists.js";
import { mainStatistics } from "./data.js";

// Spellings of one unit in different versions.
const UNIT_WORDS = new Map(
  Object.entries({
    pct: "percent",
    instr: "instruction",
    req: "request",
    thread: "workitem",
    "/": "per",
  }),
);

function plain(text) {
  return text.toLowerCase().replace(/[\s_-]+/g, "");
}

/** One name for what GPUs or versions call differently. From MI300 on, the L2's link to memory has a number. */
function unrenamed(name) {
  return name.replace(/^TCC_EA0_/, "TCC_EA_").replace(/^num_hbm_channels$/, "num_memory_channels");
}

function bothNames(left, right) {
  return left && right && plain(left) !== plain(right) ? `${left} / ${right}` : (left ?? right);
}

function plainUnit(unit) {
  const words =
    unit
      .toLowerCase()
      .replaceAll("-", "")
      .match(/\/|[^\s/]+/g) ?? [];
  const singular = words.map((word) => word.replace(/(?<=..)s$/, ""));
  return singular.map((word) => UNIT_WORDS.get(word) ?? word).join(" ");
}

/**
 * Gives [left, right] pairs, with undefined for a missing side. Items of one `keyOf` pair up in their order.
 * What is left over pairs up by `looseKeyOf`, where only one item on each side has that key.
 */
function pairUp(lefts, rights, keyOf, looseKeyOf = keyOf) {
  const waiting = groupBy(rights, keyOf);
  const pairs = lefts.map((left) => [left, waiting.get(keyOf(left))?.shift()]);
  const spare = new Set([...waiting.values()].flat());
  const [mine, theirs] = [groupBy(lefts, looseKeyOf), groupBy(rights, looseKeyOf)];
  for (const pair of pairs.filter(([, right]) => !right)) {
    const key = looseKeyOf(pair[0]);
    if (mine.get(key).length === 1 && theirs.get(key)?.length === 1 && spare.delete(theirs.get(key)[0])) {
      [pair[1]] = theirs.get(key);
    }
  }
  return [...pairs, ...[...spare].map((right) => [undefined, right])];
}

export function change(before, after) {
  if (!Number.isFinite(before) || !Number.isFinite(after)) return null;
  if (before === after) return 0;
  return before === 0 ? null : (100 * (after - before)) / Math.abs(before);
}

export function matchKernels(a, b) {
  return pairUp(a.kernels, b.kernels, (kernel) => kernel.name).map(([left, right]) => {
    const { name, short } = left ?? right;
    return { name, short, left, right };
  });
}

export function differentSettings(a, b) {
  return ["system", "config"].flatMap((part) =>
    pairUp(a[part], b[part], ([name]) => unrenamed(name))
      .map(([left, right]) => ({
        part,
        name: bothNames(left?.[0], right?.[0]),
        a: left?.[1] || null,
        b: right?.[1] || null,
      }))
      .filter((row) => row.a !== row.b),
  );
}

/** A row for each statistic that has a value on either side. A side is { workload, owner }. */
export function matchMetrics(a, b) {
  const readings = ({ workload, owner }) =>
    workload.metrics.flatMap((metric) => {
      const loose = `${plain(metric.table)}\n${plain(unrenamed(metric.name))}`;
      const main = mainStatistics(metric);
      return metric.statistics.map((statistic, place) => ({
        metric,
        statistic,
        main: main.includes(statistic),
        value: owner.values[metric.slot + place] ?? null,
        key: `${loose}\n${plain(statistic)}\n${plain(metric.sub)}`,
        // A channel's number says nothing without its table's title.
        loose: `${loose}\n${plain(statistic)}\n${metric.title === metric.name ? "" : plain(metric.sub)}`,
      }));
    });
  const pairs = pairUp(
    readings(a),
    readings(b),
    (one) => one.key,
    (one) => one.loose,
  );
  return pairs.map(metricRow).filter((row) => row.a !== null || row.b !== null);
}

function metricRow([left, right]) {
  const { metric, statistic, main } = left ?? right;
  const [a, b] = [left?.value ?? null, right?.value ?? null];
  const both = a !== null && b !== null;
  const units = [left?.metric.unit, right?.metric.unit];
  const clash = both && units.every(Boolean) && plainUnit(units[0]) !== plainUnit(units[1]);
  const comparable = both && !clash;
  return {
    metric,
    title: bothNames(left?.metric.title, right?.metric.title),
    statistic,
    main,
    a,
    b,
    both,
    clash,
    unit: statistic.startsWith("Percent") ? "Percent" : clash ? units.join(" → ") : units.find(Boolean) || "",
    difference: comparable ? b - a : null,
    change: comparable ? change(a, b) : null,
  };
}
