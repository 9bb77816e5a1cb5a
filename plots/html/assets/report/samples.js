// Every sample of one metric at one size, in the order of the rounds, with the outliers marked.

import { legend, plot, responsive } from "../frame/charts.js";
import { h, svg } from "../frame/dom.js";
import { MISSING, number } from "../frame/format.js";
import { table } from "../frame/table.js";
import { tip } from "../frame/tooltip.js";
import { badge, disclosure, select } from "../frame/widgets.js";
import { explainedCard, metricLabel, quantity, variantColor } from "./common.js";
import { cross, extent, medianAt, padded, sampledSize, samplesAt, seriesOf, sizesOf, sizeText } from "./series.js";

export function samplesCard(view) {
  const { data, test, metric, change } = view;
  if (!test.series.length) return null;
  const series = seriesOf(view, metric);
  const sizes = sizesOf(series);
  const isCurve = metric.role === "curve";
  const size = sampledSize(view);
  const sides = series
    .map((one) => ({
      variant: one.variant,
      color: variantColor(data, one.variant),
      samples: samplesAt(one, size),
      median: medianAt(one, size),
    }))
    .filter((side) => side.samples.length);
  const metrics = data.metrics.filter((one) => one === metric || seriesOf(view, one).length);
  const named = (one) => [one.name, one.role === "curve" ? `${one.title} at one size` : one.title];
  const controls = h(
    "div",
    { class: "controls" },
    select("Metric", metrics.map(named), metric.name, (name) => change({ metric: name })),
    isCurve &&
      select(
        test.size_label,
        sizes.map((one) => [one, sizeText(test, one)]),
        size,
        (at) => change({ at }),
      ),
  );
  const summed = metric.of_curve ? " The result above is that of the median curve, which can differ a little." : "";
  const content = sides.length
    ? [
        responsive((width) => chart(sides, metric, width)),
        legend(
          sides.map((side) => ({ label: side.variant, color: side.color, note: quantity(side.median, metric.unit) })),
        ),
        disclosure("samples", {}, "Samples as a table", samplesTable(sides)),
      ]
    : h("p", { class: "muted" }, "No run gave this metric here.");
  const explanation = `Every run in order, their median, and outliers (×).${summed}`;
  return Object.assign(explainedCard("Samples", explanation, controls, content), { id: "samples" });
}

function chart(sides, metric, width) {
  const values = sides.flatMap((side) => side.samples.map((sample) => sample.value));
  const room = Math.max(3, Math.floor((width - 80) / sides.length / 7.5) - 2);
  const nameAt = (place) => {
    const { variant } = sides[Math.floor(place)];
    return variant.length > room ? `…${variant.slice(1 - room)}` : variant;
  };
  const { root, x, y } = plot({
    width,
    label: `Samples of ${metric.title}`,
    x: {
      domain: [0, sides.length],
      ticks: sides.map((_, place) => place + 0.5),
      format: nameAt,
      title: "Runs in order",
    },
    y: { domain: padded(extent(values)), title: metricLabel(metric), format: (value) => number(value, 6) },
  });
  for (const [place, { variant, color, samples, median }] of sides.entries()) {
    root.append(
      svg("line", {
        class: "median",
        x1: x(place + 0.1),
        x2: x(place + 0.9),
        y1: y(median),
        y2: y(median),
        stroke: color,
      }),
    );
    for (const [run, { round, value, outlier }] of samples.entries()) {
      const [cx, cy] = [x(place + 0.15 + (0.7 * (run + 0.5)) / samples.length), y(value)];
      const mark = outlier ? cross(cx, cy, color) : svg("circle", { class: "sample", cx, cy, r: 3.5, fill: color });
      const text = `${variant}, round ${round}\n${quantity(value, metric.unit, 6)}${outlier ? "\nOutlier, left out of the median" : ""}`;
      root.append(tip(svg("g", {}, svg("circle", { cx, cy, r: 7, fill: "transparent" }), mark), text));
    }
  }
  return root;
}

function samplesTable(sides) {
  const rows = [];
  for (const [place, { samples }] of sides.entries()) {
    for (const sample of samples) {
      // A round's number comes twice where runs of several sessions were put together.
      const row = rows.find(({ round, cells }) => round === sample.round && !cells[place]);
      if (row) row.cells[place] = sample;
      else rows.push({ round: sample.round, cells: { [place]: sample } });
    }
  }
  const column = ({ variant }, place) => ({
    key: `v${place}`,
    title: variant,
    numeric: true,
    value: (row) => row.cells[place]?.value,
    format: (value, { cells }) =>
      cells[place] ? [cells[place].outlier && [badge("outlier", "warning"), " "], number(value, 6)] : MISSING,
  });
  const columns = [{ key: "round", title: "Round", numeric: true }, ...sides.map(column)];
  return table({ label: "Samples", columns, rows, sort: "round", filter: false });
}
