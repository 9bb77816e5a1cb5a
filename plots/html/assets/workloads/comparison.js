// Comparison: any two workloads or kernels, from any files.

import { fill, h } from "../frame/dom.js";
import { remember, update } from "../frame/route.js";
import { card, select } from "../frame/widgets.js";
import { caveats, kernelOptions, WHOLE, workloadOptions } from "./choice.js";
import { at, workloadsOf } from "./data.js";
import { kernelDifferences, metricDifferences, settingDifferences, timingDifferences } from "./differences.js";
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
      h("div", { class: "gpu-sides" }, menus(data, "A", a), menus(data, "B", b)),
      h("div", { class: "controls" }, actions),
    ),
    caveats([a.workload, b.workload]),
    pairing && findings(pairing, b.workload),
    whole ? kernelDifferences(a.workload, b.workload) : timingDifferences(a, b),
    metricDifferences(a, b, params),
    a.workload !== b.workload && settingDifferences(a.workload, b.workload),
  );
}

/** What the address leaves open is filled with the likeliest partner. */
function chooseSides(data, params) {
  const workloads = workloadsOf(data);
  const left = at(workloads, params.a) ?? workloads[data.pairings[0]?.before ?? 0];
  const pairing = data.pairings.find((one) => [one.before, one.after].includes(left.place));
  const partner = pairing ? pairing.before + pairing.after - left.place : (left.place + 1) % workloads.length;
  const right = at(workloads, params.b) ?? workloads[partner];
  const byKernel = left === right || ![left, right].every((workload) => workload.values.length);
  const a = side(left, params.ak, byKernel ? left.kernels[0] : undefined);
  if (a.k === WHOLE) return [a, side(right, params.bk)];
  const others = right.kernels.filter((kernel) => kernel !== a.owner);
  return [
    a,
    side(right, params.bk, others.find((kernel) => kernel.name === a.owner.name) ?? others[0] ?? right.kernels[0]),
  ];
}

function side(workload, asked, usual) {
  const kernel = asked === WHOLE ? undefined : (at(workload.kernels, asked) ?? usual);
  return { workload, owner: kernel ?? workload, k: kernel?.place ?? WHOLE };
}

function menus(data, letter, { workload, k }) {
  const key = letter.toLowerCase();
  const setWorkload = (place) => update({ [key]: place, [`${key}k`]: k === WHOLE ? WHOLE : letter === "A" ? 0 : "" });
  return h(
    "div",
    { class: "controls" },
    select(`Workload ${letter}`, workloadOptions(data), workload.place, setWorkload),
    select(`Kernel ${letter}`, kernelOptions(workload), k, (place) => update({ [`${key}k`]: place })),
  );
}

function pairingMenu({ pairings }, chosen) {
  const options = pairings.map((one, place) => [place, `${one.case}: ${one.variant} against the baseline`]);
  const choose = (place) => update({ a: pairings[place].before, b: pairings[place].after, ak: WHOLE, bk: WHOLE });
  const all = chosen ? options : [[-1, "Choose one"], ...options];
  return pairings.length > 0 && select("Test", all, pairings.indexOf(chosen), choose);
}
