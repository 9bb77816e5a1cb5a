// One case's level along the branch.

import { plot, responsive } from "../frame/charts.js";
import { h, svg } from "../frame/dom.js";
import { percent } from "../frame/format.js";
import { hideTip, showTip, tip } from "../frame/tooltip.js";

// A flat curve must not be blown up until its noise looks like news.
const LEAST_PERCENT = 5;

export function chart(curve, commits) {
  const title = `${curve.name}: ${curve.title}`;
  const heading = h("h3", {}, title, h("span", { class: "muted" }, ` (${curve.better} is better)`));
  return h(
    "div",
    { class: "history-chart" },
    heading,
    responsive((width) => draw(curve, commits, width, title)),
  );
}

function draw(curve, commits, width, label) {
  const measured = curve.stretches.flat();
  const values = [...measured.flatMap((point) => point.slice(1, 4)), ...curve.direct.map((point) => point[1])];
  const low = values.reduce((least, value) => Math.min(least, value), -LEAST_PERCENT);
  const high = values.reduce((most, value) => Math.max(most, value), LEAST_PERCENT);
  const [room, last] = [(high - low) / 12, commits.length - 1];
  const name = new Set(commits.map((commit) => commit.date)).size > Math.min(last, 10) ? "date" : "short";
  const { root, x, y } = plot({
    width,
    height: 230,
    label,
    x: { domain: [-last / 100, last * 1.01], format: (place) => commits[place]?.[name] ?? "" },
    y: { domain: [low - room, high + room], format: (value) => `${value > 0 ? "+" : ""}${value}%` },
  });
  root.setAttribute("role", "group");
  const path = (points, at) => points.map((point) => `${x(point[0])},${y(point[at])}`).join(" ");
  for (const [first, final] of curve.gaps) {
    const [left, right, top] = [x(first - 0.5), x(Math.min(final + 0.5, last)), y(high + room)];
    root.append(svg("rect", { class: "gap", x: left, y: top, width: right - left, height: y(low - room) - top }));
  }
  for (const points of curve.stretches) {
    const band = points.length > 1 ? "band" : "band lone";
    root.append(svg("polygon", { class: band, points: `${path(points, 2)} ${path(points.toReversed(), 3)}` }));
    root.append(svg("polyline", { class: "level", points: path(points, 1) }));
  }
  for (const ends of curve.bridges) root.append(svg("polyline", { class: "level bridge", points: path(ends, 1) }));
  root.append(surface(measured, commits, x, width));
  for (const [place, level] of measured) root.append(svg("circle", { class: "dot", cx: x(place), cy: y(level), r: 2 }));
  for (const point of curve.direct) {
    const diamond = svg("path", { class: "direct", d: `M${x(point[0])},${y(point[1]) - 5}l5,5l-5,5l-5,-5z` });
    root.append(tip(diamond, `${about(commits[point[0]])}\nMeasured directly: ${figure(point)}`));
  }
  for (const place of curve.broken) {
    const cross = svg("path", { class: "broken", d: `M${x(place) - 4},${y(low - room) - 12}l8,8m0,-8l-8,8` });
    root.append(tip(cross, `${about(commits[place])}\n${commits[place].broken || "It does not have this case."}`));
  }
  const levels = new Map(measured.map(([place, level]) => [place, level]));
  for (const place of curve.intermittent) {
    const triangle = svg("path", { class: "intermittent", d: `M${x(place)},${y(low - room) - 13}l5,9h-10z` });
    root.append(tip(triangle, `${about(commits[place])}\n${commits[place].broken}`));
  }
  for (const place of curve.undecided) {
    const ring = svg("circle", { class: "undecided", cx: x(place), cy: y(levels.get(place)), r: 6 });
    root.append(tip(ring, `${about(commits[place])}\nIts change is undecided.`));
  }
  for (const step of curve.steps) {
    const [commit, at] = [commits[step.place], { cx: x(step.place), cy: y(levels.get(step.place)) }];
    const text = `${about(commit)}\n${[step.change, step.suspects].filter(Boolean).join(", ")}`;
    const mark = svg("circle", { class: `step ${step.verdict}`, ...at, r: 6 });
    root.append(tip(step.comparison ? svg("a", { href: step.comparison, "aria-label": text }, mark) : mark, text));
  }
  return root;
}

/** Tells of the nearest measured commit, wherever the pointer is. */
function surface(points, commits, x, width) {
  const onpointermove = (event) => {
    const place = x.invert(event.clientX - event.currentTarget.getBoundingClientRect().left);
    const point = points.reduce((a, b) => (Math.abs(b[0] - place) < Math.abs(a[0] - place) ? b : a));
    showTip(`${about(commits[point[0]])}\n${figure(point)}`, event.clientX, event.clientY);
  };
  return svg("rect", { width, height: "100%", fill: "transparent", onpointermove, onpointerleave: hideTip });
}

function about(commit) {
  return `${commit.short} ${commit.subject}\n${commit.author}, ${commit.date}`;
}

function figure([, level, low, high]) {
  return `${percent(level, true)} [${percent(low, true)}, ${percent(high, true)}] against the first commit`;
}
