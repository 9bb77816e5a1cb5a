// A metric over a test's sizes: the medians, the range of the kept samples, and the outliers.

import { legend, plot, responsive } from "../frame/charts.js";
import { h, svg } from "../frame/dom.js";
import { number, percent } from "../frame/format.js";
import { table } from "../frame/table.js";
import { tip } from "../frame/tooltip.js";
import { choices, disclosure } from "../frame/widgets.js";
import { explainedCard, metricLabel, quantity, slowerMiddles, variantColor } from "./common.js";
import { cross, extent, medianAt, padded, sampledSize, samplesAt, seriesOf, sizesOf, sizeText } from "./series.js";

const LOG_FROM_RATIO = 8;
const MOST_BANDS = 3;
const TICK_PX = 64;
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"];

export function curveCards(view) {
  const curves = view.data.metrics.filter((metric) => metric.role === "curve" && seriesOf(view, metric).length);
  const metrics = curves.length ? curves : [view.metric].filter(Boolean);
  return metrics
    .filter((metric) => sizesOf(seriesOf(view, metric)).length > 0 && sizesTried(view, metric).length > 1)
    .map((metric) => curveCard(view, metric));
}

/** The test's failures at one size. A run that gives a whole curve fails at none in particular. */
function failuresOf({ data, test }, metric) {
  return data.failures.filter((one) => one.test === test.name && one.size !== null && metric.role !== "curve");
}

/** With those at which every side failed. */
function sizesTried(view, metric) {
  return sizesOf([...seriesOf(view, metric), { sizes: failuresOf(view, metric).map((one) => one.size) }]);
}

/** The runs of points between which no size is missing. */
function stretches(points, sizes) {
  const found = [];
  for (const point of points) {
    const follows = found.length && found.at(-1).at(-1).size === sizes[sizes.indexOf(point.size) - 1];
    if (follows) found.at(-1).push(point);
    else found.push([point]);
  }
  return found;
}

function curveCard(view, metric) {
  const { data, test, params, change } = view;
  const series = seriesOf(view, metric);
  const baseline = series.length > 1 && series.find((one) => one.variant === data.baseline);
  const relative = baseline && params.curve === "relative";
  const axes = [
    ["", "Values"],
    ["relative", "Against baseline"],
  ];
  return explainedCard(
    `${metric.title} by ${test.size_label.toLowerCase()}`,
    `Medians and the range of the kept samples${relative ? ", against the baseline's median" : "; × is an outlier"}.`,
    baseline && choices("Curve", axes, relative ? "relative" : "", (curve) => change({ curve })),
    responsive((width) => chart(view, metric, series, relative && baseline, width)),
    legend(series.map(({ variant }) => ({ label: variant, color: variantColor(data, variant) }))),
    disclosure(`medians-${metric.name}`, {}, "Medians as a table", mediansTable(test, metric, series)),
  );
}

/** The baseline's median. Where a side failed, the runs that did succeed give no ratio. */
function referenceAt({ data, test }, series, baseline, size) {
  const isHere = (failure) => failure.test === test.name && (failure.size ?? size) === size;
  const failed = data.failures.some((one) => isHere(one) && [series.variant, baseline.variant].includes(one.variant));
  return failed ? null : medianAt(baseline, size);
}

/** More is positive, also from a negative reference. */
function changePct(value, reference) {
  return ((value - reference) / Math.abs(reference)) * 100;
}

/** A series' points; against a baseline, in percent of its median and without the outliers, which would dwarf that. */
function pointsOf(view, series, baseline) {
  return series.sizes.flatMap((size) => {
    const reference = baseline && referenceAt(view, series, baseline, size);
    const samples = samplesAt(series, size);
    if (!samples.length || (baseline && !reference)) return [];
    const shown = (value) => (baseline ? changePct(value, reference) : value);
    const values = (outlier) => samples.filter((one) => one.outlier === outlier).map((one) => shown(one.value));
    return [
      {
        size,
        median: shown(medianAt(series, size)),
        range: extent(values(false)),
        outliers: baseline ? [] : values(true),
      },
    ];
  });
}

function chart(view, metric, series, baseline, width) {
  const { data, test } = view;
  const lines = series.map((one) => ({ variant: one.variant, points: pointsOf(view, one, baseline) }));
  const values = lines.flatMap(({ points }) => points.flatMap((point) => [...point.range, ...point.outliers]));
  if (!values.length) return h("p", { class: "muted" }, "The baseline has no value to compare with.");
  const sizes = sizesTried(view, metric);
  const stride = Math.ceil((sizes.length * TICK_PX) / (width - 70));
  const ticks = sizes.filter((_, place) => place % stride === 0);
  const zeroAt = placeOfZero(sizes);
  const placed = (size) => size || zeroAt;
  const { root, ...scales } = plot({
    width,
    label: `${metric.title} by ${test.size_label}`,
    x: {
      ...sizeAxis(sizes.map(placed)),
      ticks: ticks.map(placed),
      title: test.size_label,
      format: (at) => sizeText(test, at === zeroAt ? sizes[0] : at),
    },
    y: baseline
      ? {
          domain: padded(extent([-1, 1, ...values])),
          title: "Change",
          format: (pct) => `${pct > 0 ? "+" : ""}${number(pct)}%`,
        }
      : { ...valueAxis(values), title: metricLabel(metric) },
  });
  const [x, y] = [(size) => scales.x(placed(size)), scales.y];
  for (const { first, last } of slowerMiddles(data, test.name, [view.variant])) {
    const [left, right] = [x(first) - 5, x(last) + 5];
    root.append(
      svg("rect", { class: "slower-range", x: left, y: 10, width: right - left, height: 226 }),
      svg("text", { class: "slower-range", x: (left + right) / 2, y: 22, "text-anchor": "middle" }, "slower here"),
    );
  }
  for (const [place, { variant, points }] of lines.entries()) {
    const color = variantColor(data, variant);
    const dashes = DASHES[Math.max(0, place - 1) % DASHES.length];
    // Many bands on top of each other say nothing.
    const isForemost = lines.length <= MOST_BANDS || variant === view.variant || variant === data.baseline;
    for (const stretch of stretches(points, sizes)) {
      const path = (pick) => stretch.map((point) => `${x(point.size)},${y(pick(point))}`);
      const band = [...path((point) => point.range[0]), ...path((point) => point.range[1]).reverse()];
      if (isForemost) root.append(svg("polygon", { class: "band", points: band.join(" "), fill: color }));
      root.append(
        svg("polyline", {
          class: isForemost ? "curve" : "curve faint",
          points: path((point) => point.median).join(" "),
          stroke: color,
          "stroke-dasharray": dashes,
        }),
      );
    }
    root.append(
      ...points.map((point) => svg("circle", { cx: x(point.size), cy: y(point.median), r: 2.5, fill: color })),
      ...points.flatMap((point) => point.outliers.map((value) => cross(x(point.size), y(value), color, 3))),
    );
  }
  for (const size of new Set(failuresOf(view, metric).map((failure) => failure.size))) {
    root.append(
      svg("line", { class: "failure", x1: x(size), x2: x(size), y1: 26, y2: 236 }),
      svg("text", { class: "failure", x: x(size), y: 22, "text-anchor": "middle" }, "failed"),
    );
  }
  root.append(...sizes.map((_, place) => column(view, metric, series, sizes, place, x)));
  return root;
}

/** A size of zero must not cost the others their logarithmic axis, so it goes a little before them. */
function placeOfZero(sizes) {
  return !sizes[0] && sizes.at(-1) >= LOG_FROM_RATIO * sizes[1] ? sizes[1] / 4 : 0;
}

function sizeAxis(sizes) {
  const [low, high] = [sizes[0], sizes.at(-1)];
  if (low <= 0 || high < LOG_FROM_RATIO * low) return { domain: [low - (high - low) / 30, high + (high - low) / 30] };
  const room = (high / low) ** (1 / 30);
  return { domain: [low / room, high * room], log: true };
}

function valueAxis(values) {
  const [low, high] = extent(values);
  if (low > 0 && high > LOG_FROM_RATIO * low) return { domain: [low / 1.2, high * 1.2], log: true };
  return { domain: [Math.min(0, low * 1.08), Math.max(0, high * 1.08) || (low < 0 ? 0 : 1)] };
}

/** The strip around one size: it tells the medians there, and a click shows their samples. */
function column(view, metric, series, sizes, place, x) {
  const { data, test, change } = view;
  const size = sizes[place];
  const edge = (other) => (other === undefined ? null : (x(other) + x(size)) / 2);
  const [left, right] = [edge(sizes[place - 1]) ?? x(size) - 12, edge(sizes[place + 1]) ?? x(size) + 12];
  const choice = metric.role === "curve" ? { metric: metric.name, at: size } : { size, zoom: null };
  const onclick = () => change(choice, "samples");
  const baseline = series.find((one) => one.variant === data.baseline);
  const line = (one) => {
    const value = medianAt(one, size);
    const reference = baseline && one !== baseline && referenceAt(view, one, baseline, size);
    const ratio = reference && value !== null ? ` (${percent(changePct(value, reference), true)})` : "";
    return `${one.variant}: ${quantity(value, metric.unit)}${ratio}`;
  };
  const failed = failuresOf(view, metric).filter((failure) => failure.size === size);
  const lines = () => [...series.map(line), ...failed.map((failure) => `${failure.variant} ${failure.reason}`)];
  const isChosen = metric === view.metric && size === sampledSize(view);
  const strip = svg("rect", {
    class: isChosen ? "strip chosen" : "strip",
    x: left,
    y: 10,
    width: right - left,
    height: 226,
    onclick,
  });
  return tip(strip, () => [`${test.size_label} ${sizeText(test, size)}`, ...lines()].join("\n"));
}

function mediansTable(test, metric, series) {
  const columns = [
    {
      key: "size",
      title: test.size_label,
      numeric: true,
      value: (size) => size,
      format: (size) => sizeText(test, size),
    },
    ...series.map((one, place) => ({
      key: `v${place}`,
      title: one.variant,
      numeric: true,
      value: (size) => medianAt(one, size),
    })),
  ];
  return table({ label: `Medians of ${metric.name}`, columns, rows: sizesOf(series), filter: false });
}
