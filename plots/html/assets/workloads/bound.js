// What bounds a kernel, as pipeline/analysis/gpu/workload_bounds.py found it, with the evidence.

import { h } from "../frame/dom.js";
import { percent } from "../frame/format.js";
import { card } from "../frame/widgets.js";
import { barred, boundBadge } from "./parts.js";

const SIDES = { memory: "Memory", compute: "Compute" };

export function boundCard(title, bound, introduction = null) {
  const remarks = [...bound.signs, ...bound.missing.map((gap) => `Not known: ${gap}`)].map((text) => h("li", {}, text));
  const sides = Object.keys(SIDES).map((side) => limitsOn(side, bound.limits));
  return card(
    title,
    introduction,
    h("p", { class: "gpu-statement" }, boundBadge(bound), ` ${bound.meaning}`),
    h("p", {}, bound.reason),
    remarks.length > 0 && h("ul", { class: "gpu-signs" }, remarks),
    bound.limits.length > 0 && h("div", { class: "columns" }, sides),
  );
}

function limitsOn(side, limits) {
  const line = ({ name, share_pct: share, detail }) => [
    h("span", {}, name),
    h("span", { class: "numeric" }, barred(percent(share), share)),
    h("span", { class: "muted" }, share === null ? "not known" : detail),
  ];
  const mine = limits.filter((limit) => limit.side === side);
  return h("div", { class: `gpu-limits gpu-${side}-bound` }, h("h3", {}, SIDES[side]), mine.map(line));
}
