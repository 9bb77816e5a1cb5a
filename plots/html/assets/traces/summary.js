// The Summary tab: the kernels with most time, and how busy each GPU was.

import { bars, color, pie } from "../frame/charts.js";
import { timeColumn } from "../frame/columns.js";
import { fill, h } from "../frame/dom.js";
import { duration, percent, plural } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { go, link, resume, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { card, choices, facts, select } from "../frame/widgets.js";
import { spanText } from "./canvas.js";
import { opening } from "./opening.js";
import { rangeIn } from "./state.js";
import { eventTable, groupTable } from "./tables.js";
import { busyTime, eventsIn, groups, isWork, loadTrace, timestamp, workingPart } from "./trace.js";

const TOP = 10;
const FORMS = ["Bars", "Pie", "Table"];

export async function render(root, data, params) {
  const trace = await loadTrace(data);
  const selected = rangeIn(params);
  const range = params.over === "all" ? null : selected;
  const kernel = trace.kinds.indexOf("kernel");
  const work = eventsIn(trace, range, (event) => isWork(trace, event));
  const workOf = groupBy(work, (event) => trace.tracks[trace.track[event]].owner);
  const gpus = [...workOf.keys()].sort((a, b) => a - b);
  const gpu = gpus.find((owner) => String(owner) === params.gpu);
  const kernels = (workOf.get(gpu) ?? work).filter((event) => trace.kind[event] === kernel);
  const scopes = selected && [
    ["", `Selected range, ${spanText(selected)}`],
    ["all", "Whole trace"],
  ];
  const names = gpus.map((owner) => [owner, trace.owners[owner].fullName]);
  const controls = [
    gpus.length > 1 && select("GPU", [["", "all"], ...names], gpu ?? "", (chosen) => update({ gpu: chosen })),
    scopes && choices("Over", scopes, range ? "" : "all", (over) => update({ over })),
  ];
  fill(
    root,
    opening(range || gpu !== undefined ? "" : trace.headline, trace.notes),
    controls.some(Boolean) && h("div", { class: "controls" }, controls),
    topKernels(trace, kernels, params),
    h(
      "div",
      { class: "columns" },
      busyCard(trace, gpus, workOf, workingPart(trace, range ?? trace.work)),
      aboutCard(trace),
    ),
  );
}

function topKernels(trace, kernels, params) {
  if (!kernels.length) return card("Top kernels", h("p", { class: "muted" }, "No kernel was recorded here."));
  const all = groups(trace, kernels, (event) => trace.nameOf[event]);
  const sum = (some) => some.reduce((time, group) => time + group.total, 0);
  const [top, rest] = [all.slice(0, TOP), all.slice(TOP)];
  const section = trace.timeline.replace("timeline", "summary");
  const items = top.map(({ key, total }) => ({
    label: trace.labels[key],
    title: trace.names[key],
    value: total,
    color: color(trace.colors[key]),
    href: link(section, { ...params, kernel: key, "dispatches.page": "" }),
  }));
  if (rest.length)
    items.push({ label: plural(rest.length, "other kernel"), value: sum(rest), color: "var(--c-other)" });
  const form = FORMS.includes(params.as) ? params.as : FORMS[0];
  const choose = (group) => update({ kernel: group.key, "dispatches.page": "" });
  const picture = {
    Bars: () => bars(items, { format: (ns) => `${duration(ns)} (${percent((100 * ns) / sum(all))})` }),
    Pie: () => pie(items, { format: duration, label: "Top kernels" }),
    Table: () => groupTable(top, "Top kernels", "Kernel", trace, sum(all), choose),
  }[form]();
  const totals = `${plural(kernels.length, "dispatch", "dispatches")} of ${plural(all.length, "kernel")}`;
  const controls = h(
    "div",
    { class: "controls" },
    choices("Show as", FORMS, form, (as) => update({ as })),
    h("span", { class: "muted" }, `${totals}, ${duration(sum(all))} in all`),
  );
  const chosen = all.find((group) => String(group.key) === params.kernel);
  const show = (event) => go(resume(trace.timeline, { view: "", tab: "", event }));
  const dispatches = chosen && kernels.filter((event) => trace.nameOf[event] === chosen.key);
  return [
    card("Top kernels", controls, h("div", { class: "top-kernels" }, picture)),
    chosen &&
      card(
        "Dispatches",
        h("h3", { class: "mono event-name" }, trace.names[chosen.key]),
        eventTable(trace, dispatches, "Dispatches", show),
      ),
  ];
}

function busyCard(trace, gpus, workOf, range) {
  const length = range[1] - range[0];
  const rows = gpus.map((owner) => ({ ...trace.owners[owner], busy: busyTime(trace, workOf.get(owner), range) }));
  const meter = (share) => [h("meter", { max: 100, value: share || 0, "aria-hidden": true }), percent(share)];
  const columns = [
    { key: "fullName", title: "GPU", format: (name, row) => [name, h("div", { class: "muted" }, row.about)] },
    timeColumn("busy", "Busy"),
    timeColumn("idle", "Idle", { value: (row) => length - row.busy }),
    { key: "share", title: "Busy share", numeric: true, value: (row) => (100 * row.busy) / length, format: meter },
  ];
  const meaning = `Busy is when at least one kernel or copy ran, out of ${duration(length)} (${spanText(range)}).`;
  const limits = "The time before the trace's first GPU work and after its last, such as start-up, does not count.";
  return card(
    "GPU busy and idle time",
    table({ columns, rows, label: "GPU busy and idle time", empty: "No GPU work was recorded here." }),
    gpus.length > 0 && h("p", { class: "muted" }, `${meaning} ${limits}`),
  );
}

function aboutCard(trace) {
  return card(
    "This trace",
    facts([
      ["Format", trace.format],
      ["Files", trace.files.slice(0, 12).join(", ") + (trace.files.length > 12 ? ", and more" : "")],
      ["Length", duration(trace.lengthNs)],
      ["Contents", trace.contents],
      ["First timestamp", `${timestamp(trace, 0)} ns`],
    ]),
  );
}
