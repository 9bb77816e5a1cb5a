// The memory chart: rocprof-compute's metrics in boxes, from the compute units to the memory.

import { h } from "../frame/dom.js";
import { number } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { card } from "../frame/widgets.js";
import { mainStatistics, valueIn } from "./data.js";
import { derivedNote, metricName, muted, whyEmpty } from "./parts.js";

// A box, its stage on the way to memory, and the names that it takes. The first that fits counts.
const BOXES = [
  ["Vector L1 to L2", 2, /^VL1_L2\b/i],
  ["Scalar L1 to L2", 2, /^sL1D_L2\b/i],
  ["Instruction L1 to L2", 2, /^IL1_L2\b/i],
  ["Vector L1 cache", 1, /^VL1/i],
  ["Scalar L1 cache", 1, /^sL1D/i],
  ["Instruction cache", 1, /^IL1/i],
  ["Local data share", 1, /^LDS (?!Allocation)/i],
  ["L2 cache", 3, /^L2/i],
  ["Fabric", 4, /^Fabric/i],
  ["HBM", 4, /^HBM/i],
  ["Instructions", 0, /^(SALU|SMEM|VALU|MFMA|Matrix Ops|VMEM|LDS|GWS|BR)$/i],
  ["Compute units", 0, /Wave|CUs|GPR|Allocation|Workgroups/i],
];
const UNITS = "Hit, Util, Coalesce and Stall are in percent, and Lat in cycles. Point at a name for its meaning.";

export function memoryChart(workload, kernel) {
  const metrics = kernel.values.length ? workload.metrics.filter((one) => /^memory chart/i.test(one.table)) : [];
  if (!metrics.length) return card("Memory chart", muted(whyEmpty(workload, kernel)));
  const boxes = groupBy(metrics, (metric) => BOXES.find(([, , names]) => names.test(metric.name)));
  const box = (title, members) => {
    const line = (one) => [
      h("dt", {}, metricName(one)),
      h("dd", { class: "numeric" }, `${number(valueIn(kernel, one, mainStatistics(one)[0]))} ${one.unit}`.trim()),
    ];
    return h("div", { class: "gpu-box" }, h("h3", {}, title), h("dl", {}, members.map(line)));
  };
  const present = BOXES.filter((one) => boxes.has(one)).sort((a, b) => a[1] - b[1]);
  const stage = (members) =>
    h(
      "div",
      { class: "gpu-stage" },
      members.map((one) => box(one[0], boxes.get(one))),
    );
  const others = groupBy(boxes.get(undefined) ?? [], (metric) => metric.sub || "Other");
  return card(
    "Memory chart",
    h("div", { class: "gpu-memory" }, [...groupBy(present, (one) => one[1]).values()].map(stage)),
    others.size > 0 &&
      h(
        "div",
        { class: "gpu-boxes" },
        [...others].map((pair) => box(...pair)),
      ),
    metrics.every((one) => !one.unit) && muted(UNITS),
    derivedNote(metrics),
  );
}
