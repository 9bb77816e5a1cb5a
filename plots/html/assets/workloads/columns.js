// The metrics that a reader has added to the kernel table. The address lists their slots, as `m`.

import { fill, h } from "../frame/dom.js";
import { integer, number } from "../frame/format.js";
import { search } from "../frame/widgets.js";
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
    return [{ key: `m${slot}`, slot, title, help, numeric: true, value, format }];
  });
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
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    if (!words.length) return fill(offers);
    const hasAll = (...texts) => words.every((word) => texts.join(" ").toLowerCase().includes(word));
    const byName = workload.metrics.filter((one) => hasAll(one.name));
    const found = [...new Set([...byName, ...workload.metrics.filter((m) => hasAll(m.id, m.table, m.sub, m.name))])];
    const more = found.length > MOST_OFFERED && muted(`${integer(found.length - MOST_OFFERED)} more; add a word.`);
    return fill(offers, found.slice(0, MOST_OFFERED).map(offer), more, !found.length && muted("No such metric."));
  };
  const box = search("Add a metric as a column", "", find);
  box.id = "gpu-finder";
  return { box, offers };
}
