// Columns for `table` that the GPU and trace views share.

import { h } from "./dom.js";
import { duration, number } from "./format.js";

/** Nanoseconds: shown in a fitting unit, exact in the tooltip and in exported CSV. */
export function timeColumn(key, title, more = {}) {
  const format = (ns) => h("span", { title: Number.isFinite(ns) ? `${number(ns, 12)} ns` : null }, duration(ns));
  return { key, title, unit: "ns", numeric: true, format, ...more };
}
