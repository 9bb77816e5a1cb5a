// Table: every metric or counter of one kernel, by category.

import { fill, h } from "../frame/dom.js";
import { plural } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { remember, resume, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { card, filterBox, select } from "../frame/widgets.js";
import { askedKernel, chooseWorkload, heading, kernelOptions, WHOLE } from "./choice.js";
import { searchMetrics } from "./columns.js";
import { valueIn } from "./data.js";
import { derivedNote, muted, peaksNote, whyEmpty } from "./parts.js";

export function render(root, data, params) {
  const workload = chooseWorkload(data, params);
  const usual = workload.kernels[0]?.values.length ? workload.kernels[0] : workload;
  const owner = params.k === WHOLE ? workload : (askedKernel(workload, params) ?? usual);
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
    const href = resume("gpu-table", { k, category: name, q: "" });
    return h("a", { href, "aria-current": name === category }, name, h("span", { class: "muted" }, metrics.length));
  };
  const menu = h("nav", { class: "gpu-categories", "aria-label": "Categories" }, [...categories].map(entry));
  const cards = h("div", { class: "stack" });
  const show = (query) => {
    const search = searchMetrics(workload, query);
    box.explain(search);
    const metrics = search.test ? workload.metrics.filter(search.test) : categories.get(category);
    const parts = groupBy(metrics, (metric) => `${metric.table}\n${metric.sub}\n${metric.statistics}`);
    const count = search.test && muted(`${plural(metrics.length, "match", "matches")} in all categories.`);
    fill(
      cards,
      count,
      [...parts.values()].map((part) => metricCard(workload, owner, part)),
    );
  };
  const box = filterBox("Search all metrics", params.q ?? "", (q) => {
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
