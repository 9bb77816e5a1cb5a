// The chosen workload and kernel. They are in the address, and stay chosen from one tab to the next.

import { h } from "../frame/dom.js";
import { link, remember, update } from "../frame/route.js";
import { notice, select } from "../frame/widgets.js";
import { at, workloadsOf } from "./data.js";

export const WHOLE = "all";
let lastWorkload = 0;
const kept = new Map();

export function chooseWorkload(data, params) {
  const workloads = workloadsOf(data);
  const workload = at(workloads, params.w) ?? workloads[lastWorkload];
  lastWorkload = workload.place;
  remember({ w: workload.place });
  return workload;
}

/** A parameter as the address has it, or else as it last was for this workload. */
export function recall(workload, name, params = {}) {
  const value = params[name] ?? kept.get(`${workload.place} ${name}`) ?? "";
  keep(workload, name, value);
  return value;
}

export function keep(workload, name, value) {
  kept.set(`${workload.place} ${name}`, String(value));
  remember({ [name]: value });
}

export function kernelLink(workload, kernel) {
  return link("gpu-kernels", { w: workload.place, k: kernel.place });
}

export function workloadOptions(data) {
  return data.workloads.map((workload) => [workload.place, workload.name]);
}

export function kernelOptions(workload) {
  return [[WHOLE, "Whole workload"], ...workload.kernels.map((kernel) => [kernel.place, kernel.ranked])];
}

/** The menu of workloads, further controls, and what the reader must know about this workload. */
export function heading(data, workload, ...controls) {
  const menu = select("Workload", workloadOptions(data), workload.place, (w) => update({ w, k: "", m: "" }));
  const about = h("span", { class: "muted" }, workload.layout);
  return [h("div", { class: "controls" }, menu, controls, about), caveats([workload])];
}

export function caveats(workloads) {
  const doubts = new Set(workloads.map((workload) => workload.doubt).filter(Boolean));
  const notes = new Set(workloads.flatMap((workload) => workload.notes));
  return [
    [...doubts].map((doubt) => notice([h("strong", {}, "Not a measurement. "), doubt], "warning")),
    [...notes].map((note) => notice(note)),
  ];
}
