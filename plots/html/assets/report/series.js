// What the curves and the samples share: a test's series, and how one sample is drawn.

import { svg } from "../frame/dom.js";
import { bytes } from "../frame/format.js";

/** One series for each variant that has the metric, in the variants' order. */
export function seriesOf({ data, test }, metric) {
  const mine = test.series.filter((series) => series.metric === metric.name);
  return data.variants.flatMap((variant) => mine.filter((series) => series.variant === variant));
}

export function sizesOf(series) {
  return [...new Set(series.flatMap((one) => one.sizes))].sort((a, b) => a - b);
}

/** The size whose samples are shown. One run gives a whole curve, so its size is chosen apart from the case's. */
export function sampledSize(view) {
  if (view.metric.role !== "curve") return view.size;
  const sizes = sizesOf(seriesOf(view, view.metric));
  return sizes.find((one) => String(one) === view.params.at) ?? sizes[0];
}

export function sizeText(test, size) {
  return test.sizes_are_bytes ? bytes(size) : String(size);
}

/** The samples at one size, as { round, value, outlier }. */
export function samplesAt(series, size) {
  const column = series.sizes.indexOf(size);
  const isOutlier = (row) => series.outliers.some(([c, r]) => c === column && r === row);
  const samples = (series.values[column] ?? []).map((value, row) => ({
    round: series.rounds[row],
    value,
    outlier: isOutlier(row),
  }));
  return samples.filter(({ value }) => value !== null);
}

export function medianAt(series, size) {
  return series.median[series.sizes.indexOf(size)] ?? null;
}

export function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/** A domain with some room on both sides, which does not go below zero for that. */
export function padded([low, high]) {
  const room = (high - low) / 12 || Math.abs(high) / 20 || 1;
  return [low >= 0 ? Math.max(0, low - room) : low - room, high + room];
}

export function cross(x, y, color, arm = 4) {
  const d = `M${x - arm},${y - arm}l${2 * arm},${2 * arm}m0,${-2 * arm}l${-2 * arm},${2 * arm}`;
  return svg("path", { class: "outlier", d, stroke: color });
}
