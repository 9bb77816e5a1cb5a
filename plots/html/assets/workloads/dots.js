// The roofline's dots for one data type, and why a kernel has none.

import { plural } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { muted } from "./parts.js";

// One counter has both.
const COUNTED_AS = { FP4: "FP6 and FP4", FP6: "FP6 and FP4" };

function isInteger(type) {
  return type.startsWith("INT");
}

export function operations(type) {
  return isInteger(type) ? "OP" : "FLOP";
}

/** Whether a database has only the sum of a kernel's floating-point work. */
function isUnsplit({ roofline: point }, type) {
  return !isInteger(type) && point?.gflops > 0 && Object.keys(point.rates).every(isInteger);
}

/** In billions of operations a second; undefined where they were not counted. */
function rateOf(kernel, type) {
  return isUnsplit(kernel, type) ? kernel.roofline.gflops : kernel.roofline?.rates[COUNTED_AS[type] ?? type];
}

/** What the first kernel that computes does most of. Integers come last, since every kernel works out addresses. */
export function mainType(kernels, types) {
  const groups = [["FP32", ...types.filter((type) => !isInteger(type))], types.filter(isInteger)];
  for (const group of groups) {
    for (const kernel of kernels) {
      const done = group.filter((type) => rateOf(kernel, type) > 0);
      if (done.length) return done.sort((a, b) => rateOf(kernel, b) - rateOf(kernel, a))[0];
    }
  }
  return "FP32";
}

export function dotsOf(kernel, type) {
  const rate = rateOf(kernel, type);
  const moved = Object.entries(kernel.roofline?.bandwidths ?? {}).filter(([, gbs]) => rate > 0 && gbs > 0);
  return moved.map(([level, gbs]) => ({ kernel, level, perByte: rate / gbs, rate }));
}

/** Why kernels have no dot, or what else their dots show. */
export function remarks(kernels, only, type, wanted) {
  const remark = (kernel) => {
    const [rate, dots] = [rateOf(kernel, type), dotsOf(kernel, type)];
    if (rate === 0) return `did no ${type} work, which logarithmic axes cannot show`;
    if (!dots.length)
      return `cannot be placed: ${kernel.whyNoPoint || `no ${rate ? "bytes were" : `${type} work was`} counted`}`;
    if (!dots.some(wanted)) return `cannot be placed at this level: ${kernel.whyNoPoint || "no bytes were counted"}`;
    if (isUnsplit(kernel, type))
      return "did floating-point work that the database does not split by type; all is shown";
    return kernel.whyNoPoint && !dots.some((dot) => dot.level === "HBM")
      ? `cannot be placed for HBM: ${kernel.whyNoPoint}`
      : "";
  };
  return [...groupBy(kernels, remark)].map(
    ([text, { length }]) => text !== "" && muted(`${only ? "This kernel" : plural(length, "kernel")} ${text}.`),
  );
}
