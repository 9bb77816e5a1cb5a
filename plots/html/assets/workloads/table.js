// Table: every metric or counter of one kernel, by category.

import { fill, h } from "../frame/dom.js";
import { plural } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { link, remember, update } from "../frame/route.js";
import { card, search, select } from "../frame/widgets.js";
import { chooseWorkload, heading, kernelOptions, recall, WHOLE } from "./choice.js";
import { at, valueIn } from "./data.js";
import { table } from "./fitting.js";
import { derivedNote, muted, peaksNote, whyEmpty } from "./parts.js";

export function render(root, data, params) {
  const workload = chooseWorkload(data, params);
  const chosen = recall(workload, "k", params);
  const usual = workload.kernels[0]?.values.length ? workload.kernels[0] : workload;
  const owner = chosen === WHOLE ? workload : (at(workload.kernels, chosen) ?? usual);
  const k = owner === workload ? WHOLE : owner.place;
  const top = heading(
    data,
    workload,
    select("Kernel", kernelOptions(workload), k, (place) => update({ k: place })),
  );
  if (!owner.values.length) return void fill(root, top, card("", muted(whyEmpty(workload, owner))));

  const categories = groupBy(workload.metrics, (metric) => metric.table);
  const category = categories.has(params.category) ? params.category : workload.metrics[0].table;
  const entry = ([name, metrics]) => {
    const href = link("gpu-table", { w: workload.place, k, category: name });
    return h("a", { href, "aria-current": name === category }, name, h("span", { class: "muted" }, metrics.length));
  };
  const menu = h("nav", { class: "gpu-categories", "aria-label": "Categories" }, [...categories].map(entry));
  const cards = h("div", { class: "stack" });
  const show = (query) => {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const fits = (m) => words.every((word) => `${m.id} ${m.title} ${m.sub} ${m.table}`.toLowerCase().includes(word));
    const metrics = words.length ? workload.metrics.filter(fits) : categories.get(category);
    const parts = groupBy(metrics, (metric) => `${metric.table}\n${metric.sub}\n${metric.statistics}`);
    const count = words.length > 0 && muted(`${plural(metrics.length, "match", "matches")} in all categories.`);
    fill(
      cards,
      count,
      [...parts.values()].map((part) => metricCard(workload, owner, part)),
    );
  };
  const box = search("Search all metrics", params.q ?? "", (q) => {
    remember({ q });
    show(q);
  });
  show(params.q ?? "");
  fill(root, top, h("div", { class: "gpu-browser" }, h("div", { class: "stack" }, box, menu), cards));
}

function metricCard(workload, owner, metrics) {
  const [{ table: category, sub, statistics, kind }] = metrics;
  const title = kind === "counter" ? [category, sub].filter(Boolean).join(", ") : sub || category;
  const given = (key, heading, more) => metrics.some((metric) => metric[key]) && { key, title: heading, ...more };
  const columns = [
    given("id", "Id", { class: "muted" }),
    { key: "name", title: kind === "counter" ? "Counter" : "Metric", class: kind === "counter" ? "mono" : "name" },
    ...statistics.map((name) => ({
      key: `s ${name}`,
      title: name,
      numeric: true,
      value: (m) => valueIn(owner, m, name),
    })),
    given("unit", "Unit", { class: "muted" }),
    given("description", "Description", { class: "muted gpu-description", sortable: false, format: folded }),
  ];
  return card(
    title,
    kind === "counter" && muted("Raw counts for each dispatch."),
    table({ columns: columns.filter(Boolean), rows: metrics, label: title, filter: false }),
    statistics.includes("Peak") && peaksNote(workload),
    derivedNote(metrics),
  );
}

/** The first sentence, which opens to the rest. */
function folded(description) {
  const [, first, rest] = description.match(/^(.+?\.)\s+([A-Z].*)$/s) ?? [];
  return rest ? h("details", {}, h("summary", {}, first), rest) : description;
}
