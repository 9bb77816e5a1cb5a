// Where one variant spends the time of one case: by kind, by line with its source, by function, and by caller.

import { color, legend } from "../frame/charts.js";
import { fill, h } from "../frame/dom.js";
import { percent, plural } from "../frame/format.js";
import { remember } from "../frame/route.js";
import { tip } from "../frame/tooltip.js";
import { badge, card, choices, disclosure, notice } from "../frame/widgets.js";
import { explainedCard, growingList, seconds, statusBadge, statusKind } from "./common.js";
import { flameCard } from "./flame.js";

const PARTS = ["Python", "Native", "System"];
const FIRST_SHOWN = 8;

export function profileCards({ test, size, variant, params }) {
  const profiled = test.explanations.filter((one) => one.size === size);
  const explanation = profiled.find((one) => one.variant === variant) ?? profiled.find((one) => !one.baseline);
  if (!explanation)
    return test.explanations.length
      ? [card("Hotspots", h("p", { class: "muted" }, "This version was not profiled at this size."))]
      : [];
  const lists = [
    ["lines", "Lines"],
    ["functions", "Functions"],
    ["waits", "Waits for child processes"],
  ].filter(([key]) => explanation[key].length);
  const isLinked = (spot) => spot.place === params.line;
  const isOpen = (spot, place, key) => key !== "functions" && ("line" in params ? isLinked(spot) : place === 0);
  const holder = h("div");
  const show = (key) =>
    fill(
      holder,
      growingList(
        key,
        explanation[key],
        (spot, place) => entry(spot, explanation, key, place, isOpen(spot, place, key)),
        Math.max(FIRST_SHOWN, explanation[key].findIndex(isLinked) + 1),
      ),
    );
  const asked = params.by ?? (explanation.waits.some(isLinked) ? "waits" : "lines");
  const first = (lists.find(([key]) => key === asked) ?? lists[0])?.[0];
  if (first) show(first);
  const choose = (by) => {
    remember({ by });
    show(by);
  };
  const hotspots = explainedCard(
    `Hotspots of ${explanation.variant}`,
    `${explanation.credit} Each line includes the libraries that it calls. ${explanation.baseline ? "Changes come first." : "The most expensive come first."}`,
    explanation.after && splits(explanation),
    lists.length > 1 && choices("Hotspots by", lists, first, choose),
    first ? holder : h("p", { class: "muted" }, "No line of the project was sampled."),
  );
  const isOfMemory = test.memory.some((one) => one.size === size && one.lines.some(isLinked));
  hotspots.toggleAttribute("data-target", "line" in params && !isOfMemory);
  return [hotspots, explanation.tree && flameCard(explanation, params)];
}

function splits({ baseline, variant, before, after }) {
  const sides = [...(before ? [[baseline, before]] : []), [variant, after]];
  const total = (side) => side.parts_s.reduce((sum, part) => sum + part, 0);
  const longest = Math.max(...sides.map(([, side]) => total(side)));
  const share = (side, place) => side.parts_s[place] / longest || 0;
  const used = PARTS.map((label, place) => ({ label, place, color: color(2 * place) })).filter(({ place }) =>
    sides.some(([, side]) => side.parts_s[place] > 0),
  );
  const piece = (side, { label, place, color: background }) =>
    tip(
      h("span", { style: { width: `${100 * share(side, place)}%`, background } }),
      `${label}: ${seconds(side.parts_s[place])}`,
    );
  const described = (side) => used.map(({ label, place }) => `${label} ${seconds(side.parts_s[place])}`).join(", ");
  const row = ([name, side]) => [
    h("span", { class: "clipped", title: name }, name),
    h(
      "div",
      { class: "split", role: "img", "aria-label": described(side) },
      used.map((part) => piece(side, part)),
    ),
    h(
      "span",
      { class: "numeric" },
      seconds(total(side)),
      h("span", { class: "muted" }, `, ${plural(side.rounds, "run")}`),
    ),
  ];
  return [h("div", { class: "bars" }, sides.map(row)), legend(used)];
}

/** Sampling cannot show that something takes no time. */
function sampled(value) {
  return value === null ? "not sampled" : seconds(value);
}

function entry(spot, { baseline }, list, place, open) {
  const changed = spot.status && spot.status !== "same";
  const isFunction = list === "functions";
  const facts = [
    `Found by ${spot.profiler}`,
    `mostly ${spot.kind === "python" ? "Python" : spot.kind} time`,
    spot.share_pct !== null && `${percent(spot.share_pct)} of the run`,
    spot.range_s && `${spot.range_s.map((end) => seconds(end)).join(" to ")} across runs`,
    spot.interval_s && `the change lies between ${spot.interval_s.map((end) => seconds(end, true)).join(" and ")}`,
    spot.was && `in ${baseline} it is ${spot.was}`,
  ];
  const lines = spot.context.length ? spot.context : spot.source ? [[spot.line, spot.source, spot.touched]] : [];
  return disclosure(
    `${list}-${place}`,
    {
      class: `hotspot ${(!spot.caveat && statusKind(spot.status)) || ""}`,
      open,
    },
    [
      h(
        "span",
        { class: "where" },
        h("strong", {}, isFunction ? spot.function : spot.place),
        h("span", { class: "muted" }, isFunction ? spot.place : spot.function),
        changed && statusBadge(spot.status),
        spot.touched && badge("edited", "warning"),
        spot.caveat && badge("doubtful", "warning"),
      ),
      h("span", { class: "numeric" }, baseline && `${sampled(spot.baseline_s)} → `, sampled(spot.value_s)),
      h("span", { class: "numeric change" }, baseline ? seconds(spot.change_s, true) : percent(spot.share_pct)),
      !isFunction && spot.source && h("code", { class: "clipped" }, spot.source),
    ],
    lines.length > 0 && sourceBlock(lines, spot.line),
    spot.lacks && h("p", {}, `${spot.lacks}.`),
    spot.caveat && h("p", {}, h("strong", {}, "Doubtful: "), `${spot.caveat}.`),
    spot.origin && h("p", {}, `This line was not edited; the change is ${spot.origin}.`),
    spot.library && h("p", {}, `Under it: ${spot.library}.`),
    h("p", { class: "muted" }, `${facts.filter(Boolean).join("; ")}.`),
    spot.advice &&
      notice([spot.advice[0], h("span", { class: "muted" }, ` At most ${seconds(spot.advice[1])} to gain.`)]),
  );
}

export function sourceBlock(lines, hot) {
  const indents = lines.filter(([, text]) => text.trim()).map(([, text]) => text.search(/\S/));
  const shared = indents.length ? Math.min(...indents) : 0;
  const line = ([number, text, touched]) =>
    h(
      "span",
      { class: number === hot ? "hot" : null },
      h(
        "span",
        { class: "gutter", title: touched ? "Added or changed in this version" : null },
        `${number} ${touched ? "+" : " "}`,
      ),
      `${text.slice(shared)}\n`,
    );
  return h("pre", { class: "source", tabindex: 0 }, lines.map(line));
}
