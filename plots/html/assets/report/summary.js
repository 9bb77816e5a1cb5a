// The story that the terminal and summary.md tell: the answer, what changed and why, what is open, and then the notes.

import { h } from "../frame/dom.js";
import { percent, plural } from "../frame/format.js";
import { link } from "../frame/route.js";
import { badge, card, copyButton, disclosure, facts, notice } from "../frame/widgets.js";
import {
  caseKey,
  caseLabel,
  diffBlock,
  failureBlock,
  growingList,
  intervalDrawer,
  intervalText,
  metricOf,
  testLink,
  variantName,
} from "./common.js";
import { valuesTable } from "./grid.js";

const FIRST_CHANGES = 12;
const FIRST_SHOWN = 6;

export function render(root, data) {
  const parts = [
    answers(data),
    changes(data),
    slowerInTheMiddle(data),
    compiledKernels(data),
    failures(data),
    differingOutputs(data),
    undecided(data),
    data.has_runs && (data.baseline ? unchanged(data) : card("Measurements", valuesTable(data))),
    data.skipped.length > 0 && card(`Skipped (${data.skipped.length})`, facts(data.skipped)),
    notes(data),
    howItWasMeasured(data),
  ];
  root.append(...parts.filter(Boolean));
}

function heatmapLink(data, text, variant, verdict) {
  return h("a", { href: link("heatmap", { variant: data.compared.length > 1 ? variant : null, verdict }) }, text);
}

function answers(data) {
  const answer = ({ variant, sentence, tone }) => {
    const name = data.has_runs && data.compared.includes(variant) ? heatmapLink(data, variant, variant) : variant;
    return h("section", { class: `answer ${tone}` }, h("h2", {}, name, `: ${sentence}`));
  };
  const gate = data.gate && notice(data.gate, data.trips ? "worse" : undefined);
  const notRun = data.not_run.map((line) => notice(line, "warning"));
  return h("div", { class: "answers" }, data.answers.map(answer), gate, notRun);
}

function subject(data, item, mark) {
  const variant = data.variants.length > 2 && item.variant && variantName(data, item.variant);
  return h("div", { class: "subject" }, h("a", { href: testLink(item) }, caseLabel(item)), variant, mark);
}

function cellKey(item, metric = item.metric) {
  return `${item.variant}\n${metric}\n${caseKey(item)}`;
}

function changes(data) {
  if (!data.changes.length) return null;
  const results = new Map(data.results.map((result) => [cellKey(result), result]));
  const resultOf = (row, line) => results.get(cellKey(row, line.metric));
  const drawInterval = intervalDrawer(data.changes.flatMap((row) => row.lines.map((line) => resultOf(row, line))));
  const metricLine = (line, result) =>
    h(
      "div",
      { class: `metric-line ${line.verdict}` },
      h("span", { class: "muted" }, line.label),
      h("span", {}, line.values),
      h("strong", {}, line.change),
      drawInterval(result),
    );
  const draw = (row) => {
    const lead = resultOf(row, row.lines[0]);
    return h(
      "div",
      { class: "finding changed" },
      subject(data, lead, lead.output === "differs" && badge("output differs", "warning")),
      h(
        "div",
        { class: "evidence" },
        row.lines.map((line) => metricLine(line, resultOf(row, line))),
      ),
      row.causes.length > 0 &&
        h(
          "div",
          { class: "causes" },
          row.causes.map((one) => cause(row, one)),
        ),
    );
  };
  return card(
    `Changed (${data.changes.length})`,
    growingList("changes", data.changes, draw, FIRST_CHANGES),
    data.marks.map((mark) => h("p", { class: "muted footnote" }, mark)),
  );
}

function cause(row, { place, text, remarks, profiler, source, case: profiled, link: more }) {
  return h(
    "div",
    { class: "cause" },
    h(
      "div",
      {},
      place ? h("a", { href: testLink({ ...row, ...profiled }, { line: place }) }, text) : text,
      " ",
      h("span", { class: "muted" }, `(by ${profiler})`),
    ),
    remarks.length > 0 && h("div", { class: "remarks" }, remarks.join("; ")),
    more && h("a", { href: more }, "Compare all metrics"),
    source && h("code", { class: "clipped", title: source }, source),
  );
}

function compiledKernels(data) {
  if (!data.kernels) return null;
  const { section, items, no_claim } = data.kernels;
  const draw = (item) =>
    h(
      "div",
      { class: "kernel-finding" },
      h(
        "p",
        {},
        badge(item.status),
        " ",
        data.compared.length > 1 && `${item.variant}: `,
        h("a", { href: link(section, { row: item.row }) }, h("code", {}, item.name)),
        ` ${item.text}`,
      ),
      h("p", { class: "muted" }, item.remarks.filter(Boolean).join(" ")),
    );
  return card(
    "GPU kernels",
    growingList("kernels", items, draw, FIRST_SHOWN),
    h("p", { class: "muted" }, `${no_claim} `, h("a", { href: link(section) }, "Open the table of kernels")),
  );
}

function troubles(id, title, kind, items, draw, more) {
  const heading = h("span", { class: `tally ${kind}` }, title);
  return items.length > 0 && card(heading, growingList(id, items, draw, FIRST_SHOWN), more);
}

function finding(data, item, evidence) {
  return h("div", { class: "finding" }, subject(data, item), h("div", { class: "evidence" }, evidence));
}

function failures(data) {
  const { first, more } = data.failed;
  const draw = (failure) => finding(data, { test: failure.test, size: failure.size }, failureBlock(failure));
  const rest = more && h("p", {}, data.compared.length ? heatmapLink(data, more, null, "failed") : more);
  return troubles("failures", "Failed", "failed", first, draw, rest || null);
}

function slowerInTheMiddle(data) {
  const draw = ({ test, variant, warning }) => finding(data, { test, variant, size: null }, warning);
  const title = `Slower at middle sizes (${data.slower_middles.length})`;
  return troubles("middles", title, "warning", data.slower_middles, draw);
}

function differingOutputs(data) {
  const differing = data.outputs.filter((check) => check.status === "differs");
  const draw = (check) => finding(data, check, diffBlock(check.detail));
  return troubles("outputs", `Output differs (${differing.length})`, "warning", differing, draw);
}

function undecided(data) {
  const { sentence, command } = data.next_step;
  if (!data.undecided.length && !sentence) return null;
  const isOpen = data.results.some((result) => result.verdict === "inconclusive");
  return card(
    h("span", { class: "tally inconclusive" }, "Undecided"),
    growingList("undecided", data.undecided, (line) => h("p", {}, line), FIRST_SHOWN),
    sentence && h("p", { class: "next-step" }, h("strong", {}, sentence), command && [": ", h("code", {}, command)]),
    h(
      "div",
      { class: "controls" },
      command ? copyButton("Copy the command", command) : null,
      isOpen && heatmapLink(data, "Show the undecided results", null, "inconclusive"),
    ),
  );
}

function unchanged(data) {
  return data.unchanged && card(null, h("p", {}, `${data.unchanged} `, heatmapLink(data, "Open the heatmap")));
}

function notes({ warnings }) {
  const draw = ([start, rest], place) =>
    rest ? disclosure(`note-${place}`, { class: "note" }, start, rest) : h("p", { class: "note" }, start);
  return warnings.length > 0 && card(`Notes (${warnings.length})`, growingList("notes", warnings, draw, FIRST_SHOWN));
}

function howItWasMeasured(data) {
  const figure = (one) =>
    `${metricOf(data, one.metric).title} ${percent(one.shown_pct, true)}` +
    `${one.interval_pct ? ` (${intervalText(one)})` : ""} over ${plural(one.cases, "test")}`;
  const means = data.answers
    .filter(({ overall }) => overall.length)
    .map(({ variant, overall }) => `Geometric mean of ${variant}: ${overall.map(figure).join("; ")}`);
  const lines = [...data.pairing, data.detectable, ...means].filter(Boolean);
  return (
    lines.length > 0 &&
    card(
      "How it was measured",
      lines.map((line) => h("p", { class: "muted" }, line)),
    )
  );
}
