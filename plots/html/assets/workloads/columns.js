// The metrics that a reader has added to the kernel table. The address lists their slots, as `m`.

import { fill, h } from "../frame/dom.js";
import { compile, listSubject } from "../frame/filter.js";
import { integer, number } from "../frame/format.js";
import { params, remember } from "../frame/route.js";
import { filterBox } from "../frame/widgets.js";
import { barred, muted } from "./parts.js";

const MOST_OFFERED = 12;

export function slotsIn(text) {
  return [...new Set(text.match(/\d+/g)?.map(Number))];
}

/** A column for each slot that the workload has. */
export function metricColumns(workload, slots) {
  return slots.flatMap((slot) => {
    const metric = workload.metrics.findLast((one) => one.slot <= slot);
    const statistic = metric?.statistics[slot - metric.slot];
    if (!statistic) return [];
    const value = (kernel) => kernel.values[slot] ?? null;
    const most = workload.kernels.reduce((high, kernel) => Math.max(high, value(kernel) ?? 0), 0);
    const unit = metric.unit && !statistic.startsWith("Percent") ? `, ${metric.unit}` : "";
    const title = `${metric.label} (${statistic}${unit})`;
    const help = [metric.sub || metric.table, metric.description].filter(Boolean).join(": ");
    const format = (amount) => barred(number(amount), (100 * amount) / most);
    return [
      {
        key: `m${slot}`,
        slot,
        title,
        shortTitle: metric.title,
        help,
        numeric: true,
        unit: statistic.startsWith("Percent") ? "%" : metric.unit,
        value,
        format,
      },
    ];
  });
}

/** What `compile` makes of a search for metrics by id, name or table. */
export function searchMetrics({ metrics }, query) {
  return compile(
    query,
    listSubject(metrics, (metric) => [metric.id, metric.title, metric.sub, metric.table], [
      { title: "Name", value: (metric) => metric.title },
      { title: "Category", value: (metric) => metric.table },
    ]),
  );
}

/** A box that finds metrics by any words, and offers each of their statistics. Calls add(slot). */
export function metricFinder(workload, add) {
  const offers = h("div", { class: "gpu-offers", role: "status" });
  const offer = (metric) => {
    const button = (statistic, place) => {
      const onclick = () => add(metric.slot + place);
      return h("button", { type: "button", "aria-label": `Add ${metric.label}, ${statistic}`, onclick }, statistic);
    };
    const where = h("span", { class: "muted" }, ` ${metric.where}`);
    const name = h("span", { title: metric.description || null }, metric.title, where);
    return h("div", { class: "controls" }, name, metric.statistics.map(button));
  };
  const find = (query) => {
    const search = searchMetrics(workload, query);
    box.explain(search);
    if (!search.test) return fill(offers);
    const { test: isNamed } = compile(
      query,
      listSubject(workload.metrics, (metric) => [metric.name]),
    );
    const matching = workload.metrics.filter(search.test);
    const found = [...new Set([...matching.filter(isNamed ?? search.test), ...matching])];
    const more = found.length > MOST_OFFERED && muted(`${integer(found.length - MOST_OFFERED)} more; add a word.`);
    return fill(offers, found.slice(0, MOST_OFFERED).map(offer), more, !found.length && muted("No such metric."));
  };
  const box = filterBox("Add a metric as a column", params().find ?? "", (query) => {
    remember({ find: query });
    find(query);
  });
  box.querySelector("input").id = "gpu-finder";
  find(params().find ?? "");
  return { box, offers };
}
