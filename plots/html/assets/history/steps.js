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
const ABOUT_STEPS = "A step is a change at one commit, confirmed by measuring that commit again.";
const ABOUT_DRIFT = "Drift is the total change over many commits, including changes that are too small to be steps.";
const ABOUT_BROKEN = "These do not build or run, so the commits before and after them were compared with each other.";

export function render(root, data, params) {
  const commitOf = (row) => data.commits[row.place];
  const [commit, , subject] = commitColumns(commitOf);
  const tests = { key: "cases", title: "Test", csvTitle: "Case", class: "name" };
  const broken = [
    { ...commit, csvTitle: "Commits" },
    subject,
    tests,
    { key: "reason", title: "Reason", class: "name" },
  ];
  const gaps = [
    { key: "commits", title: "Commits", class: "mono name" },
    { key: "count", title: "Number", class: "unbroken", sortable: false },
    tests,
  ];
  const drift = [
    { key: "since", title: "From", csvTitle: "Since", class: "mono name", format: (_, row) => row.start },
    { ...commit, title: "To" },
    ...CHANGE_COLUMNS,
  ];
  const undecided = [{ key: "span", title: "Commits", class: "mono" }, subject, ...CHANGE_COLUMNS];
  const [answer, ...more] = data.headline.split("; ");
  const { marks } = data;
  const parts = [
    card(
      null,
      h("h2", { class: "history-answer" }, answer, more.length > 0 && h("span", {}, `; ${more.join("; ")}`)),
      h("p", { class: "muted" }, data.extent),
    ),
    listed("Steps, new ones first", "steps", stepColumns(data), data.steps, ABOUT_STEPS, ...marks.steps),
    data.curves.length ? charts(data, params) : null,
    listed("Drift, measured directly", "drift", drift, data.drifts, ABOUT_DRIFT, ...marks.drifts),
    listed("Undecided", "undecided", undecided, data.undecided, data.settling, ...marks.undecided),
    listed("Not measured yet", "gaps", gaps, data.gaps, data.filling),
    listed("Failed in some runs", "intermittent", broken, data.intermittent),
    listed("Broken commits", "broken", broken, data.breakages, ABOUT_BROKEN),
    data.warnings.map((warning) => notice(warning, "warning")),
  ];
  root.append(h("div", { class: "stack" }, parts));
}

function listed(label, id, columns, rows, explanation, ...footnotes) {
  if (!rows.length) return null;
  const remark = (text) => text && h("p", { class: "muted history-remark" }, text);
  return card(label, remark(explanation), table({ columns, rows, label, id, pageSize: ROWS }), footnotes.map(remark));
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
  const [name, metric] = [known(names, "case", "a test"), known([...metrics.keys()], "metric", "a metric")];
  const fits = (curve) => (!name || curve.name === name) && (metric ? curve.metric === metric : name || curve.isMain);
  const curves = data.curves.filter(fits);
  const has = (marks) => curves.some((curve) => curve[marks].length);
  const left = curves.length - MOST_CHARTS;
  return card(
    "Along the branch",
    h(
      "div",
      { class: "controls" },
      select("Test", [["", "All"], ...names], name, (value) => update({ case: value })),
      select("Metric", [["", name ? "All" : "The main one"], ...metrics], metric, (value) => update({ metric: value })),
    ),
    h("p", { class: "muted history-remark" }, "Click or tap a chart to see which commit a point is."),
    legend([
      { label: "Against the first commit, with its 95% band", color: "var(--c0)" },
      { label: "Step for the worse", color: "var(--worse)" },
      { label: "Step for the better", color: "var(--better)" },
      ...(has("gaps") ? [{ label: "Not measured yet", color: "var(--border)" }] : []),
      ...[
        "◇ measured directly",
        data.releases.length > 0 && "┆ release or named commit",
        has("bridges") && "··· unknown in between",
        has("undecided") && "○ undecided",
        has("intermittent") && "▲ failed in some runs",
        has("broken") && "× broken",
      ]
        .filter(Boolean)
        .map((label) => ({ label, color: "transparent" })),
    ]),
    curves.slice(0, MOST_CHARTS).map((curve) => chart(curve, data)),
    curves.length ? null : notice("This test does not have that metric."),
    left > 0
      ? h("p", { class: "muted" }, `${plural(left, "more chart")}, which changed less. Choose a test above.`)
      : null,
  );
}
