// The roofline: measured ceilings, and a dot for each kernel and memory level, for the work of one data type.

import { color, legend, plot, responsive } from "../frame/charts.js";
import { fill, h, svg } from "../frame/dom.js";
import { duration, number } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { params, remember } from "../frame/route.js";
import { table } from "../frame/table.js";
import { tip } from "../frame/tooltip.js";
import { card, select } from "../frame/widgets.js";
import { kernelLink } from "./choice.js";
import { dotsOf, mainType, operations, remarks } from "./dots.js";
import { muted } from "./parts.js";

const LEVELS = ["HBM", "L2", "L1", "LDS", "L0", "MALL"];
const ALL = "All";

/** Of all kernels, or of one. */
export function roofline(workload, kernel) {
  const kernels = kernel ? [kernel] : workload.kernels;
  const slopes = workload.ceilings
    .filter(([name, rate]) => name.endsWith("Bw") && rate > 0)
    .map(([name, rate]) => ({ level: name.slice(0, -2), rate }));
  const peaks = groupBy(workload.ceilings.flatMap(peakOf), (peak) => peak.type);
  if (workload.whyNoRoofline || !peaks.size) {
    const type = kernel && mainType([kernel], Object.keys(kernel.roofline?.rates ?? {}));
    const why = muted(workload.whyNoRoofline || "The roofline benchmark has no peak of a known data type.");
    return card("Roofline", why, kernel && pointTable(dotsOf(kernel, type), type));
  }
  const levels = [ALL, ...slopes.map((slope) => slope.level)];
  const state = {
    type: [params().type, mainType(kernels, [...peaks.keys()]), ...peaks.keys()].find((type) => peaks.has(type)),
    level: levels.includes(params().level) ? params().level : ALL,
  };
  const picture = h("div", { class: "stack" });
  const redraw = () => {
    const wanted = (item) => state.level === ALL || item.level === state.level;
    const { type } = state;
    const dots = kernels.flatMap((one) => dotsOf(one, type));
    const shown = { workload, type, dots: dots.filter(wanted), slopes: slopes.filter(wanted), peaks: peaks.get(type) };
    const key = ({ level, rate }) => ({ label: level, color: colorOf(level), note: `${number(rate)} GB/s` });
    fill(
      picture,
      responsive((width) => draw(width, shown)),
      legend([...shown.slopes.map(key), ...shown.peaks]),
      kernel
        ? pointTable(dots, type)
        : dots.length > 0 && muted(`Dots show ${type} work. A larger one took more time.`),
      remarks(kernels, kernel, type, wanted),
    );
  };
  const menu = (label, name, options) =>
    select(label, options, state[name], (value) => {
      state[name] = value;
      remember({ [name]: value });
      redraw();
    });
  redraw();
  const controls = [menu("Data type", "type", [...peaks.keys()]), menu("Memory level", "level", levels)];
  return card("Roofline", h("div", { class: "controls" }, controls), picture);
}

function peakOf([name, rate]) {
  const [, matrix, type, kind] = name.match(/^(MFMA|WMMA)?_?(.+)(Flops|Ops)$/) ?? [];
  if (!type || !(rate > 0)) return [];
  return [
    {
      type: type.replace(/^F(?=\d)/, "FP").replace(/^I(?=\d)/, "INT"),
      rate,
      label: `${matrix ?? "VALU"} peak`,
      note: `${number(rate)} ${kind === "Ops" ? "GOP/s" : "GFLOP/s"}`,
      color: matrix ? "var(--text)" : "var(--c-other)",
    },
  ];
}

function colorOf(level) {
  return LEVELS.includes(level) ? color(LEVELS.indexOf(level)) : "var(--c-other)";
}

function decades(values, room) {
  const logs = values.map(Math.log10);
  return [10 ** Math.floor(Math.min(...logs) - 0.1), 10 ** (Math.max(...logs) + room)];
}

function tickText(value) {
  return value >= 1e4 || value < 1e-3 ? value.toExponential(0).replace("+", "") : String(value);
}

function draw(width, { workload, type, dots, slopes, peaks }) {
  const unit = operations(type);
  const top = Math.max(...peaks.map((peak) => peak.rate));
  const widest = Math.max(...slopes.map((slope) => slope.rate));
  const [left, right] = decades([0.1, ...dots.map((dot) => dot.perByte), ...slopes.map((s) => top / s.rate)], 0.8);
  const heights = [...dots.map((dot) => dot.rate), ...slopes.map((s) => s.rate * left), ...peaks.map((p) => p.rate)];
  const { root, x, y } = plot({
    width,
    height: 380,
    label: "Roofline",
    x: { domain: [left, right], log: true, title: `Arithmetic intensity (${unit}/byte)`, format: tickText },
    y: { domain: decades(heights, 0.4), log: true, title: `Performance (G${unit}/s)`, format: tickText },
  });
  root.setAttribute("role", "group");
  const line = (x1, y1, x2, y2, stroke) =>
    svg("line", { class: "gpu-roof", x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2), stroke });
  for (const { level, rate } of slopes) root.append(line(left, rate * left, top / rate, top, colorOf(level)));
  for (const peak of peaks)
    root.append(line(Math.max(left, peak.rate / widest), peak.rate, right, peak.rate, peak.color));
  for (const { kernel, level, perByte, rate } of dots) {
    const r = 4 + 7 * Math.sqrt(kernel.total_ns / workload.kernels[0].total_ns || 0);
    const text = `${kernel.short}\n${level}: ${number(perByte)} ${unit}/byte, ${number(rate)} G${unit}/s`;
    const dot = svg("circle", { class: "gpu-dot", cx: x(perByte), cy: y(rate), r, fill: colorOf(level) });
    const anchor = svg("a", { href: kernelLink(workload, kernel), "aria-label": text }, dot);
    root.append(tip(anchor, `${text}\n${duration(kernel.total_ns)} in all`));
  }
  return root;
}

function pointTable(dots, type) {
  if (!dots.length) return null;
  const columns = [
    { key: "level", title: "Memory level" },
    { key: "perByte", title: `${type} ${operations(type)}/byte`, numeric: true },
    { key: "rate", title: `G${operations(type)}/s`, numeric: true },
  ];
  return table({ columns, rows: dots, label: "Roofline points", exportable: false });
}
