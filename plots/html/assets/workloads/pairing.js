// What the main command found for one test and variant: the kernels' verdicts, and the counters that changed.

import { h } from "../frame/dom.js";
import { duration, integer, percent } from "../frame/format.js";
import { link } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card } from "../frame/widgets.js";
import { muted } from "./parts.js";

export function findings(pairing, workload) {
  return [verdicts(pairing, workload), counters(pairing, workload)];
}

function verdicts(pairing, workload) {
  const title = "Kernel durations over all rounds";
  const why = workload.doubt ? "these durations are made up" : "no kernel was timed";
  if (!pairing.verdicts.length) return card(title, muted(`No verdicts: ${why}.`));
  const time = (key, name) => {
    const format = (us) => duration(us === null ? null : us * 1000);
    return { key, title: name, unit: "us", numeric: true, format };
  };
  const interval = (row) => row.interval_pct?.map((bound) => percent(bound, true)).join(" to ") ?? null;
  const samples = ({ test }) => link("test", { test, size: pairing.size, variant: pairing.variant });
  const columns = [
    { key: "kernel", title: "Kernel", class: "name mono", format: (name, row) => h("a", { href: samples(row) }, name) },
    { key: "verdict", title: "Verdict", format: (verdict) => badge(verdict) },
    time("baseline_us", "Baseline"),
    time("value_us", pairing.variant),
    { key: "change_pct", title: "Change", unit: "%", numeric: true, format: (v) => percent(v, true) },
    { key: "interval", title: "Interval", class: "numeric muted", value: interval, sortable: false },
  ];
  const rest = muted("The mean of a kernel's dispatches, as the median of the rounds. The tables below show round 1.");
  return card(title, table({ label: "Kernel verdicts", columns, rows: pairing.verdicts }), rest);
}

function counters({ variant, counters_added: added, counters_removed: removed }, workload) {
  const count = integer(workload.metrics.filter((metric) => metric.kind === "counter").length);
  if (!added.length && !removed.length)
    return card("Counters collected", h("p", {}, `The same ${count} on both sides.`));
  const rows = Object.entries({ added, removed }).flatMap(([change, names]) => names.map((name) => ({ name, change })));
  const columns = [
    { key: "name", title: "Counter", class: "mono" },
    { key: "change", title: "Change", format: (change) => badge(change, "warning") },
  ];
  const sentence = `${variant} collects ${count}: ${integer(added.length)} added, ${integer(removed.length)} removed.`;
  return card(
    "Counters collected",
    h("p", {}, sentence),
    table({ label: "Counters changed", columns, rows, pageSize: 10 }),
  );
}
