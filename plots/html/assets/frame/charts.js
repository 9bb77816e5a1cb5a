// Scales, axes and the plain charts.

import { fill, h, onWidth, svg } from "./dom.js";
import { number, percent } from "./format.js";
import { tip } from "./tooltip.js";

const PALETTE_SIZE = 10;
const CHARACTER_PX = 6.8;

/** The categorical colour of a place, from 0. var(--c-other) is for "the rest". */
export function color(place) {
  return `var(--c${place % PALETTE_SIZE})`;
}

/** An element that holds draw(width), drawn again when its width changes, so that text keeps its size. */
export function responsive(draw) {
  const holder = h("div", { class: "chart" });
  onWidth(holder, (width) => fill(holder, draw(width)));
  return holder;
}

/** A function from values to pixels, with `ticks(count)` and `invert(pixel)`. A log scale needs a positive domain. */
export function scale([low, high], [from, to], log = false) {
  const [forth, back] = log ? [Math.log10, (value) => 10 ** value] : [Number, Number];
  const room = low === high ? (log ? 0.5 : Math.abs(low) / 10 || 1) : 0;
  const [start, end] = [forth(low) - room, forth(high) + room];
  const place = (value) => from + ((forth(value) - start) / (end - start)) * (to - from);
  place.invert = (pixel) => back(start + ((pixel - from) / (to - from)) * (end - start));
  place.ticks = (count) => (log ? logTicks : linearTicks)(back(start), back(end), Math.max(2, count));
  return place;
}

/** The first of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least `rough`. */
export function roundStep(rough) {
  return [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough);
}

function linearTicks(low, high, count) {
  const step = roundStep((high - low) / count);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}

function logTicks(low, high, count) {
  const decades = Math.log10(high / low);
  if (decades < 1) return linearTicks(low, high, count);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high) + 1e-9; power += Math.ceil(decades / count)) {
    for (const factor of decades * 3 <= count ? [1, 2, 5] : [1]) ticks.push(Number(`${factor}e${power}`));
  }
  return ticks.filter((tick) => tick >= low * 0.999999 && tick <= high * 1.000001);
}

/**
 * Two axes with a grid. Each of `x` and `y` is { domain: [low, high], log?, title?, format?(value), ticks? }.
 * Gives { root, x, y }: the SVG to append marks to, and the scales. Labels that would collide are left out.
 */
export function plot({ width, height = 280, label, x: across, y: up }) {
  const [top, bottom] = [10, height - (across.title ? 44 : 26)];
  const y = scale(up.domain, [bottom, top], up.log);
  const rows = (up.ticks ?? y.ticks((bottom - top) / 36)).map((tick) => [y(tick), (up.format ?? number)(tick)]);
  const left = Math.max(2, ...rows.map(([, text]) => text.length)) * CHARACTER_PX + (up.title ? 30 : 18);
  const right = width - 14;
  const x = scale(across.domain, [left, right], across.log);
  const root = svg("svg", { class: "plot", width, height, role: "img", "aria-label": label });
  for (const [at, text] of rows) {
    root.append(svg("line", { class: "grid", x1: left, x2: right, y1: at, y2: at }));
    root.append(svg("text", { x: left - 6, y: at + 4, "text-anchor": "end" }, text));
  }
  let free = 0;
  for (const tick of across.ticks ?? x.ticks((right - left) / 70)) {
    const text = (across.format ?? number)(tick);
    const half = (text.length * CHARACTER_PX) / 2;
    const middle = Math.min(x(tick), width - half);
    if (middle - half < free) continue;
    free = middle + half + 10;
    root.append(svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }));
    root.append(svg("text", { x: middle, y: bottom + 17, "text-anchor": "middle" }, text));
  }
  root.append(svg("path", { class: "axis", d: `M${left},${top}V${bottom}H${right}` }));
  const title = (text, place) => text && root.append(svg("text", { class: "axis-title", ...place }, text));
  title(across.title, { x: (left + right) / 2, y: height - 6 });
  title(up.title, { transform: `translate(13,${(top + bottom) / 2}) rotate(-90)` });
  return { root, x, y };
}

/** From [{ label, title?, color?, note? }]. The title is the tooltip, by default the label. */
export function legend(items) {
  const entry = (item, place) =>
    h(
      "li",
      { title: item.title ?? item.label },
      h("span", { class: "swatch", style: { background: item.color ?? color(place) } }),
      h("span", { class: "clipped" }, item.label),
      item.note ? h("span", { class: "muted" }, item.note) : null,
    );
  return h("ul", { class: "legend" }, items.map(entry));
}

/** Horizontal bars from [{ label, value, title?, color?, href? }]. `max` is the value of a full bar. */
export function bars(items, { format = number, max } = {}) {
  const full = max ?? items.reduce((most, item) => Math.max(most, item.value ?? 0), 0);
  const row = (item) => {
    const width = `${Math.min(100, Math.max(0, (100 * item.value) / full || 0))}%`;
    return [
      h(item.href ? "a" : "span", { class: "clipped", href: item.href, title: item.title ?? item.label }, item.label),
      svg("svg", { "aria-hidden": true }, svg("rect", { width, height: "100%", rx: 2, fill: item.color ?? color(0) })),
      h("span", { class: "numeric" }, format(item.value)),
    ];
  };
  return h("div", { class: "bars" }, items.map(row));
}

/** A ring with its legend, from [{ label, value, title?, color? }]. */
export function pie(items, { format = number, label = "Shares" } = {}) {
  const total = items.reduce((sum, item) => sum + (item.value ?? 0), 0);
  const noted = items.map((item) => ({ ...item, note: percent((100 * (item.value ?? Number.NaN)) / total) }));
  let before = 0;
  const slice = (item, place) => {
    const share = (100 * item.value) / total || 0;
    const dashes = { pathLength: 100, "stroke-dasharray": `${share} 100`, "stroke-dashoffset": -before };
    before += share;
    const ring = svg("circle", { r: 36, transform: "rotate(-90)", stroke: item.color ?? color(place), ...dashes });
    return tip(ring, `${item.label}\n${format(item.value)} (${item.note})`);
  };
  const picture = svg("svg", { viewBox: "-50 -50 100 100", role: "img", "aria-label": label }, noted.map(slice));
  return h("div", { class: "pie" }, picture, legend(noted));
}
