// The answer: what failed, got worse, got better and is undecided, worst first.

import { h } from "../frame/dom.js";
import { percent, plural } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { link } from "../frame/route.js";
import { badge, card, facts, notice } from "../frame/widgets.js";
import {
  caseKey,
  caseLabel,
  diffBlock,
  explainedCard,
  failureBlock,
  growingList,
  inMetricOrder,
  intervalDrawer,
  intervalText,
  isJudged,
  measuredText,
  metricOf,
  remark,
  seconds,
  statusKind,
  testLink,
  variantName,
} from "./common.js";
import { valuesTable } from "./grid.js";

const FIRST_SHOWN = 6;
const TITLES = { worse: "Worse", better: "Better", missing: "Missing on one side", inconclusive: "Inconclusive" };

export function render(root, data) {
  const judged = data.results.filter((result) => isJudged(data, result));
  const unlike = judged.filter((result) => result.verdict !== "same");
  const entries = data.compared.length ? [...groupBy(unlike, sideKey).values()] : [];
  const led = (...verdicts) => entries.filter(([worst]) => verdicts.includes(worst.verdict));
  const findings = (verdict) => {
    // Wins and losses share a scale. On it, an undecided interval would be a speck.
    const scaled = verdict === "inconclusive" ? led(verdict) : led("worse", "better");
    return findingsCard(data, verdict, led(verdict), intervalDrawer(scaled.flat(), data.threshold_pct));
  };
  const parts = [
    data.compared.length ? answers(data) : notice("There is nothing to compare with, so these are measurements only."),
    warnings(data),
    failures(data),
    findings("worse"),
    findings("better"),
    differingOutputs(data),
    findings("missing"),
    findings("inconclusive"),
    data.compared.length ? unchanged(data, judged) : card("Measurements", valuesTable(data)),
    data.next_step && notice(data.next_step),
    data.pairing.length > 0 && card("How the sides took turns", ...data.pairing.map((line) => h("p", {}, line))),
    data.skipped.length > 0 && card(`Skipped (${data.skipped.length})`, facts(data.skipped)),
  ];
  root.append(...parts.filter(Boolean));
}

function sideKey(item) {
  return `${item.variant}\n${caseKey(item)}`;
}

function answers(data) {
  const answer = ({ variant, sentence, tone, overall }) => {
    const differing = data.outputs.filter((check) => check.variant === variant && check.status === "differs");
    const figure = (one) =>
      h(
        "div",
        { class: "figure", title: `The geometric mean over the ${plural(one.cases, "case")} that all variants have` },
        h("span", { class: "muted" }, `${metricOf(data, one.metric).title}, overall`),
        h("strong", {}, percent(one.shown_pct, true)),
        h("span", { class: "muted" }, one.interval_pct ? intervalText(one.interval_pct) : "no interval"),
      );
    return h(
      "section",
      { class: `answer ${tone}` },
      h(
        "div",
        {},
        h("a", { href: link("heatmap", { variant: data.compared.length > 1 ? variant : null }) }, variant),
        h("h2", {}, sentence),
        differing.length > 0 && badge(`output differs in ${plural(differing.length, "case")}`, "warning"),
      ),
      h("div", { class: "figures" }, overall.map(figure)),
    );
  };
  return h("div", { class: "answers" }, data.answers.map(answer));
}

function warnings({ warnings }) {
  return warnings.length > 0 && growingList(warnings, (text) => notice(text, "warning"), FIRST_SHOWN);
}

function subject(data, item, mark) {
  const variant = data.variants.length > 2 && variantName(data, item.variant);
  return h("div", { class: "subject" }, h("a", { href: testLink(item) }, caseLabel(item)), variant, mark);
}

function listCard(title, kind, items, draw) {
  const heading = h("span", { class: `tally ${kind}` }, `${title} (${items.length})`);
  return items.length > 0 && card(heading, growingList(items, draw, FIRST_SHOWN));
}

function failures(data) {
  const draw = (failure) =>
    h("div", { class: "finding" }, subject(data, failure), h("div", { class: "evidence" }, failureBlock(failure)));
  return listCard("Failed", "failed", data.failures, draw);
}

function differingOutputs(data) {
  const differing = data.outputs.filter((check) => check.status === "differs");
  const draw = (check) =>
    h("div", { class: "finding" }, subject(data, check), h("div", { class: "evidence" }, diffBlock(check.detail)));
  return listCard("Output differs", "warning", differing, draw);
}

/** Each case of a variant is one entry, under its worst verdict, with all of its metrics that are not `same`. */
function findingsCard(data, verdict, entries, drawInterval) {
  const hotspots = groupBy(data.hotspots, sideKey);
  const draw = (results) => {
    const ordered = inMetricOrder(data, results);
    const leading = ordered.filter((result) => result.verdict === verdict);
    const isTime = leading.some((result) => metricOf(data, result.metric).unit === "s");
    const cause = isTime && hotspots.get(sideKey(results[0]))?.find((spot) => statusKind(spot.status) === verdict);
    const isAbsent = results.every((result) => result.verdict === "missing");
    const lines = isAbsent ? results[0].note : ordered.map((one) => metricLine(data, one, verdict, drawInterval));
    return h(
      "div",
      { class: "finding" },
      subject(data, leading[0], results[0].output === "differs" && badge("output differs", "warning")),
      h("div", { class: "evidence" }, lines, cause && causeLine(cause)),
    );
  };
  return listCard(TITLES[verdict], verdict, entries, draw);
}

function metricLine(data, result, heading, drawInterval) {
  const { title, unit } = metricOf(data, result.metric);
  return h(
    "div",
    { class: `metric-line ${result.verdict}` },
    h("span", {}, title),
    h("strong", { class: "numeric" }, percent(result.shown_pct, true)),
    drawInterval(result),
    h("span", { class: "muted" }, intervalText(result.interval_pct)),
    h("span", {}, `${measuredText(result, "baseline", unit)} → ${measuredText(result, "value", unit)}`),
    h("span", { class: "muted remark" }, result.verdict !== heading && [badge(result.verdict), " "], remark(result)),
  );
}

function causeLine(spot) {
  return h(
    "div",
    { class: "cause" },
    h("a", { href: testLink(spot, { line: spot.place }) }, spot.place),
    h("span", { class: "muted" }, `${seconds(spot.change_s, true)} profiled`),
    spot.source && h("code", { class: "clipped", title: spot.source }, spot.source),
  );
}

function unchanged(data, judged) {
  const same = judged.filter((result) => result.verdict === "same").length;
  const text = `Of the heatmap's ${plural(judged.length, "cell")}, ${same} ${same === 1 ? "is" : "are"} shown to be within ${data.threshold_pct}% of ${data.baseline}. `;
  return explainedCard(
    "Same",
    data.detectable,
    h("p", {}, text, h("a", { href: link("heatmap") }, "Open the heatmap")),
  );
}
