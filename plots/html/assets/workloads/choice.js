// The chosen workload and kernel. They are in the address, and stay chosen from one tab to the next.

import { h } from "../frame/dom.js";
import { orWarn, remember, resume, update } from "../frame/route.js";
import { notice, select } from "../frame/widgets.js";
import { at, workloadsOf } from "./data.js";

export const WHOLE = "all";

export function chooseWorkload(data, params) {
  const workloads = workloadsOf(data);
  const workload = orWarn(at(workloads, params.w), "w", "a workload") ?? workloads[0];
  remember({ w: workload.place });
  return workload;
}

/** The kernel that the parameter `name` asks for, if any. */
export function askedKernel(workload, params, name = "k") {
  return params[name] === WHOLE ? undefined : orWarn(at(workload.kernels, params[name]), name, "a kernel");
}

export function kernelLink(workload, kernel) {
  return resume("gpu-kernels", { w: workload.place, k: kernel.place, "kernels.q": "", "kernels.page": "" });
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
