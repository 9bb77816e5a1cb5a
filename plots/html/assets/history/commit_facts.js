// What a chart says about one commit, in its tooltip and in the caption below it.

import { h } from "../frame/dom.js";
import { percent } from "../frame/format.js";
import { outward } from "./parts.js";

export function tooltipText(curve, data, place) {
  const { short, subject } = data.commits[place];
  return [`${short} ${subject}`, ...facts(curve, data, place)].join("\n");
}

/** The same as the tooltip, with links to the commit and to the comparison that confirmed its step. */
export function captionParts(curve, data, place) {
  const { short, subject, address } = data.commits[place];
  const comparison = curve.steps.find((step) => step.place === place)?.comparison;
  return [
    h("strong", {}, outward(short, address), ` ${subject}`),
    facts(curve, data, place).map((fact) => h("div", {}, fact)),
    comparison ? h("a", { href: comparison }, "Open the comparison") : null,
  ];
}

function facts(curve, { commits, releases }, place) {
  const commit = commits[place];
  const points = curve.stretches.flat();
  const [point, direct] = [points, curve.direct].map((among) => among.find(([at]) => at === place));
  const step = curve.steps.find((step) => step.place === place);
  const release = new Map(releases).get(place);
  const hasFailed = curve.broken.includes(place) || curve.intermittent.includes(place);
  return [
    [commit.author, commit.date].filter(Boolean).join(", "),
    release && `Marked as ${release}`,
    step && `Step: ${[step.change, step.suspects].filter(Boolean).join(", ")}`,
    curve.undecided.includes(place) && "Its change is undecided.",
    hasFailed && (commit.broken || "It does not have this test."),
    point && point !== points[0] && `${figure(point)} against ${commits[points[0][0]].short}`,
    point === points[0] && "The chart's percentages count from this commit.",
    direct && `Measured directly: ${figure(direct)}`,
  ].filter(Boolean);
}

function figure([, level, low, high]) {
  return `${percent(level, true)} [${percent(low, true)}, ${percent(high, true)}]`;
}
