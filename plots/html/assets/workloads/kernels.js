// Kernel details: all kernels with any metrics beside them, and the chosen one in depth.

import { timeColumn } from "../frame/columns.js";
import { fill, h } from "../frame/dom.js";
import { integer, MISSING } from "../frame/format.js";
import { link, remember, resume, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { card, copyButton } from "../frame/widgets.js";
import { boundCard } from "./bound.js";
import { askedKernel, chooseWorkload, heading } from "./choice.js";
import { metricColumns, metricFinder, slotsIn } from "./columns.js";
import { memoryChart } from "./memory.js";
import { kernelColumns, muted, speedOfLight } from "./parts.js";
import { roofline } from "./roofline.js";

// From this width, the columns that a reader has added stay side by side.
const WIDE_PX = 1000;

export function render(root, data, params) {
  const workload = chooseWorkload(data, params);
  const first = askedKernel(workload, params) ?? workload.kernels[0];
  const slots = slotsIn(params.m ?? "");
  const details = h("div", { class: "stack" });
  const choose = (kernel) => {
    remember({ k: kernel.place });
    fill(details, inDepth(workload, kernel));
  };
  const select = (kernel) => {
    remember({ "dispatches.page": "" });
    choose(kernel);
  };
  fill(root, heading(data, workload), first && [kernelTable(workload, slots, first, select), details]);
  if (first) choose(first);
}

function kernelTable(workload, slots, first, onSelect) {
  const added = metricColumns(workload, slots);
  const setSlots = (others) => update({ m: others.join(","), find: "" });
  const finder = metricFinder(workload, (slot) => setSlots([...new Set([...slots, slot])]));
  const remover = ({ slot, title }) => {
    const onclick = () => setSlots(slots.filter((other) => other !== slot));
    return h("button", { type: "button", "aria-label": `Remove ${title}`, onclick }, `${title} ×`);
  };
  const kernels = table({
    id: "kernels",
    label: "Kernels",
    columns: [...kernelColumns(), ...added],
    rows: workload.kernels,
    sort: "-total_ns",
    filter: true,
    stackBelowPx: added.length ? WIDE_PX : Infinity,
    pageSize: 15,
    selected: (kernel) => kernel === first,
    onSelect,
    controls: workload.kernels.some((kernel) => kernel.values.length) && [
      finder.box,
      added.map(remover),
      finder.offers,
    ],
  });
  return card("Kernels", kernels);
}

function inDepth(workload, kernel) {
  const actions = h(
    "div",
    { class: "controls" },
    copyButton("Copy the name", kernel.name),
    h("a", { href: resume("gpu-table", { w: workload.place, k: kernel.place }) }, "All its metrics"),
    h("a", { href: link("gpu-comparison", { a: workload.place, ak: kernel.place }) }, "Compare it"),
  );
  const name = h("pre", { class: "gpu-signature", tabindex: 0 }, kernel.name);
  const about = h("div", { class: "stack" }, name, actions);
  return [
    boundCard(`What bounds ${kernel.short}`, kernel.bound),
    card(kernel.short, h("div", { class: "columns" }, about, dispatches(workload, kernel))),
    memoryChart(workload, kernel),
    h("div", { class: "columns gpu-top" }, speedOfLight(workload, kernel), roofline(workload, kernel)),
  ];
}

function dispatches(workload, kernel) {
  const rows = kernel.dispatches.map(([id, gpu, start, length]) => ({ id, gpu, start, length }));
  const plain = (value) => value ?? MISSING;
  const columns = [
    { key: "id", title: "Dispatch", numeric: true, format: plain },
    { key: "gpu", title: "GPU", numeric: true, format: plain },
    rows.some((row) => row.start !== null) && timeColumn("start", "Start", { help: "Since the first dispatch" }),
    timeColumn("length", "Duration", { main: true }),
  ];
  return h(
    "div",
    { class: "stack" },
    table({ columns: columns.filter(Boolean), rows, label: "Dispatches", pageSize: 10 }),
    rows.length < kernel.calls && muted(`The first ${integer(rows.length)} of ${integer(kernel.calls)} dispatches.`),
    workload.timedBy && muted(`A duration comes from ${workload.timedBy}.`),
  );
}
