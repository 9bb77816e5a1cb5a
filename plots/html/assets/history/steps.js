// The first view of a history: what happened, the steps, the charts, and what is left open.

import { legend } from "../frame/charts.js";
import { h } from "../frame/dom.js";
import { plural } from "../frame/format.js";
import { orWarn, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card, notice, select } from "../frame/widgets.js";
import { chart } from "./chart.js";
import { CHANGE_COLUMNS, commitColumns } from "./parts.js";

const MOST_CHARTS = 24;
const ROWS = 15;

export function render(root, data, params) {
  const broken = [
    { key: "commits", title: "Commits", class: "mono name" },
    { key: "cases", title: "Case", class: "name" },
    { key: "reason", title: "Reason", class: "name" },
  ];
  const gaps = [
    { key: "commits", title: "Commits", class: "mono name" },
    { key: "count", title: "Number", class: "unbroken", sortable: false },
    { key: "cases", title: "Case", class: "name" },
  ];
  const spans = (title) => [{ key: "span", title, class: "mono" }, ...CHANGE_COLUMNS];
  const parts = [
    card(data.headline, h("p", { class: "muted" }, data.extent)),
    listed("Steps, new ones first", "steps", stepColumns(data), data.steps),
    data.curves.length ? charts(data, params) : null,
    listed("Drift, measured directly", "drift", spans("Since"), data.drifts),
    listed("Undecided", "undecided", spans("Commits"), data.undecided, h("p", { class: "muted" }, data.settling)),
    listed("Not measured yet", "gaps", gaps, data.gaps, h("p", { class: "muted" }, data.filling)),
    listed("Failed in some runs", "intermittent", broken, data.intermittent),
    listed("Stepped over", "broken", broken, data.breakages),
    data.warnings.map((warning) => notice(warning, "warning")),
  ];
  root.append(h("div", { class: "stack" }, parts));
}

function listed(label, id, columns, rows, ...more) {
  return rows.length ? card(label, table({ columns, rows, label, id, pageSize: ROWS }), more) : null;
}

function stepColumns(data) {
  const format = (why, step) => [
    step.isNew ? [badge("new", "warning"), " "] : null,
    why ? h("div", {}, why) : null,
    step.comparison ? h("a", { href: step.comparison }, "Comparison") : null,
  ];
  const why = { key: "why", title: "Cause", class: "name", alias: (step) => (step.isNew ? "new" : ""), format };
  return [...commitColumns((step) => data.commits[step.place]), ...CHANGE_COLUMNS, why];
}

function charts(data, params) {
  const names = [...new Set(data.curves.map((curve) => curve.name))];
  const metrics = new Map(data.curves.map((curve) => [curve.metric, curve.title]));
  const known = (among, name, what) =>
    orWarn(
      among.find((choice) => choice === params[name]),
      name,
      what,
    ) ?? "";
  const [name, metric] = [known(names, "case", "a case"), known([...metrics.keys()], "metric", "a metric")];
  const fits = (curve) => (!name || curve.name === name) && (metric ? curve.metric === metric : name || curve.isMain);
  const curves = data.curves.filter(fits);
  const has = (marks) => curves.some((curve) => curve[marks].length);
  const left = curves.length - MOST_CHARTS;
  return card(
    "Along the branch",
    h(
      "div",
      { class: "controls" },
      select("Case", [["", "All"], ...names], name, (value) => update({ case: value })),
      select("Metric", [["", name ? "All" : "The main one"], ...metrics], metric, (value) => update({ metric: value })),
    ),
    legend([
      { label: "Against the first commit, with its 95% band", color: "var(--c0)" },
      { label: "Step for the worse", color: "var(--worse)" },
      { label: "Step for the better", color: "var(--better)" },
      ...(has("gaps") ? [{ label: "Not measured yet", color: "var(--border)" }] : []),
      ...[
        "◇ measured directly",
        has("bridges") && "··· unknown in between",
        has("undecided") && "○ undecided",
        has("intermittent") && "▲ failed in some runs",
        has("broken") && "× broken",
      ]
        .filter(Boolean)
        .map((label) => ({ label, color: "transparent" })),
    ]),
    curves.slice(0, MOST_CHARTS).map((curve) => chart(curve, data.commits)),
    curves.length ? null : notice("This case does not have that metric."),
    left > 0
      ? h("p", { class: "muted" }, `${plural(left, "more chart")}, which changed less. Choose a case above.`)
      : null,
  );
}
