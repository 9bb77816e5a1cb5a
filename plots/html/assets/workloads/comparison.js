// Comparison: any two workloads or kernels, from any files.

import { fill, h } from "../frame/dom.js";
import { orWarn, remember, update } from "../frame/route.js";
import { card, notice, select } from "../frame/widgets.js";
import { askedKernel, caveats, kernelOptions, WHOLE, workloadOptions } from "./choice.js";
import { at, workloadsOf } from "./data.js";
import {
  boundDifferences,
  kernelDifferences,
  metricDifferences,
  settingDifferences,
  timingDifferences,
} from "./differences.js";
import { findings } from "./pairing.js";

export function render(root, data, params) {
  const [a, b] = chooseSides(data, params);
  remember({ a: a.workload.place, ak: a.k, b: b.workload.place, bk: b.k });
  const pairing = data.pairings.find((one) => one.before === a.workload.place && one.after === b.workload.place);
  const whole = a.k === WHOLE && b.k === WHOLE;
  const swap = () => update({ a: b.workload.place, ak: b.k, b: a.workload.place, bk: a.k });
  const actions = [pairingMenu(data, pairing), h("button", { type: "button", onclick: swap }, "Swap A and B")];
  fill(
    root,
    card(
      "",
      h("div", { class: "gpu-sides" }, menus(data, "A", a, b), menus(data, "B", b, a)),
      h("div", { class: "controls" }, actions),
    ),
    caveats([a.workload, b.workload]),
    mismatch(a, b),
    timingCaveat(a.workload, b.workload),
    pairing && findings(pairing, b.workload),
    whole ? kernelDifferences(a.workload, b.workload) : [timingDifferences(a, b), boundDifferences(a, b)],
    metricDifferences(a, b, params),
    a.workload !== b.workload && settingDifferences(a.workload, b.workload),
  );
}

/** What the address leaves open is filled with the likeliest partner. */
function chooseSides(data, params) {
  const workloads = workloadsOf(data);
  const left = orWarn(at(workloads, params.a), "a", "a workload") ?? workloads[data.pairings[0]?.before ?? 0];
  const pairing = data.pairings.find((one) => [one.before, one.after].includes(left.place));
  const partner = pairing ? pairing.before + pairing.after - left.place : (left.place + 1) % workloads.length;
  const right = orWarn(at(workloads, params.b), "b", "a workload") ?? workloads[partner];
  const byKernel = left === right || ![left, right].every((workload) => workload.values.length);
  const a = side(left, params, "ak", byKernel ? left.kernels[0] : undefined);
  return [a, side(right, params, "bk", a.k === WHOLE ? undefined : counterpart(a.owner, right))];
}

/** The kernel of the same name. In its own workload, or in one without that name, the other kernel with most time. */
function counterpart(kernel, workload) {
  const others = workload.kernels.filter((one) => one !== kernel);
  return others.find((one) => one.name === kernel.name) ?? others[0] ?? workload.kernels[0];
}

function mismatch(a, b) {
  const warn = (text) => notice(text, "warning");
  if ((a.k === WHOLE) !== (b.k === WHOLE)) {
    const [kernel, whole] = a.k === WHOLE ? ["B", "A"] : ["A", "B"];
    return warn(
      `${kernel} is one kernel and ${whole} is a whole workload, so the changes do not compare like with like.`,
    );
  }
  if (a.k === WHOLE || a.workload === b.workload || a.owner.name === b.owner.name) return null;
  const lacks = !b.workload.kernels.some((kernel) => kernel.name === a.owner.name);
  const which = `A is ${a.owner.short}, and B is ${b.owner.short}.`;
  return warn(`${lacks ? "Workload B has no kernel of A's name" : "These are different kernels"}. ${which}`);
}

function timingCaveat(a, b) {
  if (a.timedBy === b.timedBy || !a.total_ns || !b.total_ns) return null;
  const way = (letter, { timedBy }) =>
    timedBy ? `${letter}'s come from ${timedBy}.` : `${letter} does not say how its own were taken.`;
  const how = a.timedBy && b.timedBy ? "were" : "may have been";
  return notice(
    `The durations ${how} taken in different ways, which alone can change times and rates. ${way("A", a)} ${way("B", b)}`,
    "warning",
  );
}

function side(workload, params, name, usual) {
  const kernel = params[name] === WHOLE ? undefined : (askedKernel(workload, params, name) ?? usual);
  return { workload, owner: kernel ?? workload, k: kernel?.place ?? WHOLE };
}

/** B follows A's kernel, and keeps to it in another workload. An empty parameter is filled by `chooseSides`. */
function menus(data, letter, mine, other) {
  const placeIn = (workload, { name }) => workload.kernels.find((kernel) => kernel.name === name)?.place;
  const setWorkload = (place) => {
    if (letter === "B") return update({ b: place, bk: other.k === WHOLE ? WHOLE : "" });
    const ak = mine.k === WHOLE ? WHOLE : (placeIn(data.workloads[place], mine.owner) ?? 0);
    return update({ a: place, ak, bk: "" });
  };
  const setKernel = (k) => {
    if (letter === "A") {
      const neighbours = mine.workload === other.workload && ![k, other.k].includes(WHOLE) && k !== other.k;
      return update({ ak: k, bk: neighbours ? other.k : "" });
    }
    const follows = other.k === WHOLE && k !== WHOLE;
    return update({
      bk: k,
      ak: follows ? (counterpart(mine.workload.kernels[k], other.workload)?.place ?? WHOLE) : other.k,
    });
  };
  return h(
    "div",
    { class: "controls" },
    select(`Workload ${letter}`, workloadOptions(data), mine.workload.place, setWorkload),
    select(`Kernel ${letter}`, kernelOptions(mine.workload), mine.k, setKernel),
  );
}

function pairingMenu({ pairings }, chosen) {
  const options = pairings.map((one, place) => [place, `${one.case}: ${one.variant} against the baseline`]);
  const choose = (place) => update({ a: pairings[place].before, b: pairings[place].after, ak: WHOLE, bk: WHOLE });
  const all = chosen ? options : [[-1, "Choose one"], ...options];
  return pairings.length > 0 && select("Test", all, pairings.indexOf(chosen), choose);
}
