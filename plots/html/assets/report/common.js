// What the report's views say and draw in the same way.

import { color } from "../frame/charts.js";
import { h, svg } from "../frame/dom.js";
import { duration, MISSING, number, percent } from "../frame/format.js";
import { link, params, remember } from "../frame/route.js";
import { badge, card, notice } from "../frame/widgets.js";

const STATUS_KINDS = { regressed: "worse", new: "worse", improved: "better", gone: "better", same: "same" };
const WIDEST_RATIO = 20;

export function caseKey({ test, size }) {
  return `${size}\n${test}`;
}

export function caseLabel({ test, size }) {
  return size === null ? test : `${test} [${size}]`;
}

/** The link to a test, opened at whichever of size, variant and metric the item has. */
export function testLink({ test, size, variant, metric }, more = {}) {
  return link("test", { test, size, variant, metric, ...more });
}

/** The ranges of a test's sizes at which one of these variants is slower, though not at the curve's ends. */
export function slowerMiddles(data, test, variants = data.compared) {
  return data.slower_middles.filter((middle) => middle.test === test && variants.includes(middle.variant));
}

export function metricOf(data, name) {
  return data.metrics.find((metric) => metric.name === name);
}

export function inMetricOrder(data, results) {
  return data.metrics.flatMap(({ name }) => results.filter((result) => result.metric === name));
}

export function isJudged(data, result) {
  return metricOf(data, result.metric).role === "judged";
}

export function metricLabel({ title, unit }) {
  return unit ? `${title} (${unit})` : title;
}

export function quantity(value, unit, digits = 4) {
  if (value === null) return MISSING;
  if (unit === "ns" && value > 0) return duration(value, digits);
  return unit === "s" && value > 0 ? duration(value * 1e9, digits) : `${number(value, digits)} ${unit}`.trim();
}

/** A result's `baseline` or `value`, marked if sharing a CPU has lengthened it. */
export function measuredText(result, key, unit) {
  return quantity(result[key], unit) + (result.lengthened && result[key] !== null ? "†" : "");
}

/** Profiled time, with no more digits than sampling can give. */
export function seconds(value, signed = false) {
  if (value === null) return MISSING;
  const text = Math.abs(value).toFixed(Math.abs(value) < 0.1 ? 3 : 2);
  return `${value < 0 && Number(text) ? "-" : signed ? "+" : ""}${text} s`;
}

/** From a factor of two, "6.6× slower" stands in place of the percentage. */
export function changeText(result) {
  return result.factor ?? percent(result.shown_pct, true);
}

export function intervalText({ interval_pct: bounds, too_wide }) {
  if (!bounds) return too_wide ? "too wide to use" : MISSING;
  return `${percent(bounds[0], true)} to ${percent(bounds[1], true)}`;
}

/** A variant is not blamed for a failure of the baseline alone. */
export function verdictText(result) {
  return result.baseline_failed ? "baseline failed" : result.verdict;
}

export function variantColor(data, name) {
  return name === data.baseline ? "var(--c-other)" : color(data.variants.indexOf(name) - (data.baseline ? 1 : 0));
}

export function variantName(data, name) {
  const swatch = h("span", { class: "swatch", style: { background: variantColor(data, name) } });
  return h("span", { class: "variant" }, swatch, name);
}

/** The verdict whose colour a hotspot's status takes. */
export function statusKind(status) {
  return STATUS_KINDS[status];
}

export function statusBadge(status) {
  return status && badge(status === "same" ? "no change shown" : status, statusKind(status));
}

/** Why a result is not settled, and what would settle it. */
export function remark(result) {
  const more = result.verdict === "inconclusive" && result.runs_needed && (result.interval_pct || result.too_wide);
  return [result.note, more && `about ${result.runs_needed} iterations would settle it`].filter(Boolean).join("; ");
}

/** Gives a function that draws a result's interval, on one scale for all these results. Half and double are equal. */
export function intervalDrawer(results) {
  const logarithm = (pct) => Math.log(Math.max(1 + pct / 100, 1e-9));
  const ends = results.flatMap((result) =>
    [result.interval_pct ?? result.shown_pct ?? [], 2 * result.threshold_pct].flat(),
  );
  const furthest = ends.reduce((most, pct) => Math.max(most, Math.abs(logarithm(pct))), 0);
  const limit = Math.min(furthest, Math.log(WIDEST_RATIO)) || 1;
  const x = (pct) => 80 + 75 * Math.max(-1, Math.min(1, logarithm(pct) / limit));
  const arrow = (pct) =>
    Math.abs(logarithm(pct)) > limit && svg("path", { d: `M${x(pct)},3v10l${5 * Math.sign(pct)},-5z` });
  return ({ shown_pct, interval_pct, too_wide, verdict, threshold_pct: thresholdPct }) =>
    svg(
      "svg",
      { class: `interval ${verdict}`, viewBox: "0 0 160 16", "aria-hidden": true },
      shown_pct !== null && [
        svg(
          "title",
          {},
          `Interval: ${intervalText({ interval_pct, too_wide })}. The grey band is within ${thresholdPct}% of the baseline.`,
        ),
        svg("line", { class: "track", x1: 0, x2: 160, y1: 8, y2: 8 }),
        svg("rect", { x: x(-thresholdPct), width: x(thresholdPct) - x(-thresholdPct), height: 16 }),
        svg("line", { class: "zero", x1: 80, x2: 80, y2: 16 }),
        interval_pct && svg("line", { class: "span", x1: x(interval_pct[0]), x2: x(interval_pct[1]), y1: 8, y2: 8 }),
        interval_pct?.map(arrow),
        svg("circle", { cx: x(shown_pct), cy: 8, r: 3.5 }),
      ],
    );
}

export function diffBlock(text) {
  const kinds = { "+": "added", "-": "removed", "@": "muted" };
  const line = (words) => h("span", { class: kinds[words[0]] }, `${words}\n`);
  return h("pre", { class: "diff", tabindex: 0 }, text.split("\n").map(line));
}

export function failureBlock(failure) {
  return [
    notice(`${failure.variant} ${failure.reason}`, "failed"),
    failure.stderr && h("pre", { class: "stderr", tabindex: 0 }, h("span", {}, failure.stderr)),
  ].filter(Boolean);
}

/** A card whose heading has a line of explanation. */
export function explainedCard(title, explanation, ...children) {
  return card(null, h("header", {}, h("h2", {}, title), h("p", { class: "muted" }, explanation)), children);
}

/** The first few items, and a button that shows more. The address has how many, as `id.shown`. */
export function growingList(id, items, draw, first) {
  const list = h("div", { class: "list" });
  const grow = (length) => {
    const start = list.children.length;
    const added = items.slice(start, length).map((item, place) => draw(item, start + place));
    list.append(...added);
    const left = items.length - list.children.length;
    more.textContent = left > 100 ? `Show 100 more of ${left}` : `Show ${left} more`;
    more.hidden = left === 0;
    return added[0];
  };
  const onclick = () => {
    grow(list.children.length + 100)
      .querySelector("a, summary")
      ?.focus();
    remember({ [`${id}.shown`]: list.children.length });
  };
  const more = h("button", { type: "button", onclick });
  grow(Math.max(items.length <= first + 1 ? items.length : first, Number(params()[`${id}.shown`]) || 0));
  return h("div", { class: "growing" }, list, more);
}
