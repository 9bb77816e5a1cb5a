// One test: its verdicts, curves, samples, output and profile.

import { h } from "../frame/dom.js";
import { percent } from "../frame/format.js";
import { go, link, orWarn, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card, choices, notice, select } from "../frame/widgets.js";
import {
  changeText,
  diffBlock,
  explainedCard,
  failureBlock,
  inMetricOrder,
  intervalDrawer,
  intervalText,
  isJudged,
  measuredText,
  metricOf,
  remark,
  variantName,
  verdictText,
} from "./common.js";
import { curveCards } from "./curves.js";
import { memoryCard } from "./memory.js";
import { profileCards } from "./profile.js";
import { rowsCard } from "./rows.js";
import { samplesCard } from "./samples.js";
import { sizeText } from "./series.js";

const MOST_SIZE_BUTTONS = 8;
const MOST_VARIANTS_SIDE_BY_SIDE = 5;

export async function render(root, data, params, part) {
  const isAsked = ({ name }) => name === params.test;
  const listed = data.tests.find(isAsked);
  const test = listed && (await part(listed.part)).find(isAsked);
  if (!test) {
    root.append(
      notice(
        ["This report has no test of the name in the link. ", h("a", { href: link("summary") }, "Go to the summary")],
        "warning",
      ),
    );
    return;
  }
  const view = choose(data, test, params);
  const here = (item) => item.test === test.name && item.size === view.size;
  const failures = data.failures.filter(here);
  const pictures = [...curveCards(view), samplesCard(view)].filter(Boolean);
  const reported = rowsCard(view);
  const isEmpty = !(test.skipped || view.results.length || failures.length || reported);
  const parts = [
    heading(view),
    test.skipped && notice(`Skipped: ${test.skipped}`, "warning"),
    isEmpty && notice("No run of this test finished.", "warning"),
    ...test.notes.map((note) => notice(note, "warning")),
    failures.length > 0 && card("Failures", failures.map(failureBlock)),
    view.results.length > 0 && resultsCard(view),
    reported,
    pictures.length > 0 &&
      h(
        "div",
        { class: `pictures ${data.variants.length > MOST_VARIANTS_SIDE_BY_SIDE ? "stack" : "columns"}` },
        pictures,
      ),
    outputCard(
      data,
      data.outputs.filter((check) => here(check) && (check.variant === view.variant || check.status === "differs")),
    ),
    memoryCard(view),
    ...profileCards(view),
  ];
  root.append(...parts.filter(Boolean));
}

/** What the address asks for, and the worst result in place of whatever it leaves open. */
function choose(data, test, params) {
  const all = data.results.filter((result) => result.test === test.name);
  const narrowed = ["size", "variant", "metric"].reduce((results, key) => {
    const matching = results.filter((result) => String(result[key]) === params[key]);
    return matching.length ? matching : results;
  }, all);
  orWarn(
    data.variants.find((name) => name === params.variant),
    "variant",
    "a version",
  );
  const worst = narrowed.find((result) => isJudged(data, result)) ?? narrowed[0];
  const isAsBad = (result) => ["size", "variant", "verdict"].every((key) => result[key] === worst[key]);
  const [lead] = inMetricOrder(data, narrowed.filter(isAsBad));
  const sizes = data.cases.filter((one) => one.test === test.name).map((one) => one.size);
  const size = lead ? lead.size : (sizes[0] ?? null);
  const isSampled = test.series.some((series) => series.metric === params.metric);
  const metric = metricOf(data, isSampled ? params.metric : (lead?.metric ?? test.series[0]?.metric));
  const results = all.filter((result) => result.size === size);
  const variant = lead?.variant ?? data.variants[0];
  // All of the choice goes into the address, or changing one part could move the others.
  const named = sizes.length > 1 ? String(size) : size;
  const change = (changes, revealed) =>
    update({ size: named, variant, metric: metric?.name, line: null, ...changes }, revealed);
  return { data, test, params, sizes, size, variant, metric, results, change };
}

function heading({ data, test, sizes, size, change }) {
  const names = data.tests.map(({ name }) => name);
  // A pattern's sizes stand beside the figures of the whole run, which has none.
  const options = sizes.map((one) => [String(one), one === null ? "whole run" : sizeText(test, one)]);
  const chooser = sizes.length > MOST_SIZE_BUTTONS ? select : choices;
  return card(
    null,
    h(
      "div",
      { class: "controls test-heading" },
      h("h2", {}, test.name),
      sizes.length > 1 &&
        h(
          "div",
          { class: "controls" },
          chooser === choices && h("span", { class: "muted" }, test.size_label),
          chooser(test.size_label, options, size, (other) => change({ size: other, zoom: null })),
        ),
      names.length > 1 && select("Test", names, test.name, (name) => go(link("test", { test: name }))),
    ),
    test.command && h("code", { class: "muted" }, test.command),
  );
}

/** A button for each variant, with its worst verdict. */
function variantChooser({ data, results, variant, change }) {
  const option = (name) => {
    const worst = results.find((result) => result.variant === name && isJudged(data, result));
    return worst
      ? [[name, [variantName(data, name), " ", data.baseline && badge(verdictText(worst), worst.verdict)]]]
      : [];
  };
  const options = data.variants.flatMap(option);
  return options.length > 1 && choices("Version", options, variant, (other) => change({ variant: other, zoom: null }));
}

function resultsCard(view) {
  const { data, results, variant, metric, change } = view;
  const rows = inMetricOrder(data, results).filter((result) => result.variant === variant);
  const drawInterval = intervalDrawer(results.filter((row) => isJudged(data, row)));
  const measured = (key, title) => ({
    key,
    title,
    numeric: true,
    format: (_, row) => measuredText(row, key, metricOf(data, row.metric).unit),
  });
  const comparing = data.compared.length > 0;
  const columns = [
    { key: "metric", title: "Metric", format: (name) => metricOf(data, name).title },
    comparing && { key: "verdict", title: "Verdict", format: (verdict, row) => badge(verdictText(row), verdict) },
    comparing && { key: "shown_pct", title: "Change", numeric: true, format: (_, row) => changeText(row) },
    comparing && {
      key: "interval",
      title: "Likely range",
      class: "unbroken",
      value: (row) => row.interval_pct?.join(" to "),
      format: (_, row) => [drawInterval(row), " ", intervalText(row)],
    },
    comparing && measured("baseline", "Baseline"),
    measured("value", comparing ? "This version" : "Median"),
    { key: "runs", title: "Runs", numeric: true },
    { key: "outliers", title: "Outliers", numeric: true },
  ];
  const grid = table({
    label: "Results",
    columns: columns.filter(Boolean).map((column) => ({ ...column, sortable: false })),
    rows,
    filter: false,
    exportable: false,
    rowClass: (row) => (isJudged(data, row) ? null : "profiled"),
    selected: (row) => row.metric === metric?.name,
    onSelect: (row) => change({ metric: row.metric, at: null }),
  });
  const chosen = rows.find((row) => row.metric === metric.name);
  const profiled = rows.some((row) => !isJudged(data, row))
    ? " Rows in grey were measured under Scalene and only help to explain the others."
    : "";
  const explanation = `Values are medians without outliers, and the change is estimated from all rounds. Choose a row to see its samples.${profiled}`;
  return explainedCard(
    "Results",
    explanation,
    variantChooser(view),
    grid,
    comparing && chosen && about(chosen, metric),
    chosen?.approximately && whyNotTheMedian(chosen, metric),
  );
}

function about(result, metric) {
  const facts = [
    remark(result).replace(/\.$/, ""),
    result.paired !== null &&
      (result.paired
        ? `runs were ${result.pairing === "lockstep" ? "made at the same time on one CPU (lockstep)" : "made in turns"} and compared in pairs`
        : "the versions ran at different times, so their runs were not compared in pairs"),
    result.lengthened && "† marks seconds on a shared CPU, which are somewhat longer than those of a run alone",
    result.detectable_pct !== null &&
      `a change of ${percent(result.detectable_pct)} would have been found four times in five`,
  ].filter(Boolean);
  return facts.length > 0 && h("p", { class: "muted" }, `${metric.title} of ${result.variant}: ${facts.join("; ")}.`);
}

function whyNotTheMedian(result, metric) {
  return h(
    "p",
    { class: "muted" },
    `Summaries show ${result.approximately} in place of the median of ${measuredText(result, "value", metric.unit)}. ` +
      "That is the baseline's median with the change applied. The change compares runs that were made together, " +
      "so it holds even while the machine's speed varies.",
  );
}

function outputCard(data, checks) {
  const draw = ({ variant, status, detail }) => {
    const [reason, ...example] = detail.split("\n");
    const text = {
      same: `prints the same as ${data.baseline}`,
      differs: `prints something other than ${data.baseline}, so the two may not do the same work`,
      unchecked: `was not compared: ${reason}`,
    }[status];
    const diff = status === "differs" ? detail : example.join("\n");
    return [
      h("p", {}, badge(status, status === "differs" ? "warning" : "same"), ` ${variant} ${text}`),
      diff ? diffBlock(diff) : null,
    ];
  };
  return checks.length > 0 && card("Output", checks.map(draw));
}
