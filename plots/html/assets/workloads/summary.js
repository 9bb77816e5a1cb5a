// Summary: where the time went, and what holds the kernels back.

import { bars, color, pie } from "../frame/charts.js";
import { fill, h } from "../frame/dom.js";
import { duration, percent, plural } from "../frame/format.js";
import { table } from "../frame/table.js";
import { card } from "../frame/widgets.js";
import { boundCard } from "./bound.js";
import { chooseWorkload, heading, kernelLink } from "./choice.js";
import { kernelColumns, muted, speedOfLight } from "./parts.js";
import { roofline } from "./roofline.js";

const TOP = 10;

export function render(root, data, params) {
  const workload = chooseWorkload(data, params);
  const limits = h("div", { class: "columns gpu-top" }, speedOfLight(workload, workload), roofline(workload));
  const [top] = workload.kernels;
  const bound =
    top &&
    boundCard(["What bounds ", h("a", { href: kernelLink(workload, top) }, top.short)], top.bound, whyThisKernel(top));
  fill(root, heading(data, workload), top && [bound, topKernels(workload), limits]);
}

function whyThisKernel({ total_ns: total, share }) {
  if (!total) return muted("No kernel was timed, so this is the first one.");
  return muted(`This kernel takes the most time: ${duration(total)}, or ${percent(share)} of all kernel time.`);
}

function topKernels(workload) {
  const { kernels } = workload;
  const top = kernels.slice(0, TOP);
  const href = (kernel) => kernelLink(workload, kernel);
  const items = top.map((one) => ({
    label: one.ranked,
    value: one.total_ns,
    color: color(one.place),
    href: href(one),
  }));
  const others = kernels.slice(TOP);
  const value = others.reduce((sum, kernel) => sum + (kernel.total_ns ?? 0), 0);
  const rest = others.length ? [{ label: plural(others.length, "other kernel"), value, color: "var(--c-other)" }] : [];
  const calls = plural(workload.calls, "dispatch", "dispatches");
  const shares = pie([...items, ...rest], { format: duration, label: "Shares of kernel time" });
  return card(
    "Top kernels",
    muted(`${plural(kernels.length, "kernel")}, ${calls}, ${duration(workload.total_ns)} in all.`),
    table({ columns: kernelColumns(href), rows: top, label: "Top kernels", sort: "-total_ns", filter: false }),
    workload.total_ns > 0 && h("div", { class: "columns gpu-charts" }, bars(items, { format: duration }), shares),
  );
}
