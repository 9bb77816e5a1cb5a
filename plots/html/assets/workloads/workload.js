// Workload details: the machine, and how it was profiled.

import { fill, h } from "../frame/dom.js";
import { duration, integer } from "../frame/format.js";
import { table } from "../frame/table.js";
import { card, facts } from "../frame/widgets.js";
import { chooseWorkload, heading } from "./choice.js";
import { muted } from "./parts.js";

export function render(root, data, params) {
  const workload = chooseWorkload(data, params);
  const counters = workload.metrics.filter((metric) => metric.kind === "counter").length;
  const about = facts([
    ["Source", workload.source],
    ["Kernels", integer(workload.kernels.length)],
    ["Dispatches", integer(workload.calls)],
    ["Kernel time", duration(workload.total_ns)],
    counters ? ["Counters", integer(counters)] : ["Metrics", integer(workload.metrics.length)],
  ]);
  const settings = [listed("System information", workload.system), listed("Profiling configuration", workload.config)];
  fill(root, heading(data, workload), card("Recording", about), h("div", { class: "columns gpu-top" }, settings));
}

function listed(label, pairs) {
  if (!pairs.length) return card(label, muted("The recording has none."));
  const columns = [
    { key: "name", title: "Name", class: "mono", value: ([name]) => name },
    { key: "value", title: "Value", class: "name gpu-setting", value: ([, value]) => value || null },
  ];
  return card(label, table({ columns, rows: pairs, label }));
}
