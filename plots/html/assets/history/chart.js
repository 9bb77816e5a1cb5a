// One test's level along the branch.

import { plot, responsive } from "../frame/charts.js";
import { fill, h, svg } from "../frame/dom.js";
import { hideTip, showTip } from "../frame/tooltip.js";
import { captionParts, tooltipText } from "./commit_facts.js";

// A flat curve must not be blown up until its noise looks like news.
const LEAST_PERCENT = 5;
// Within this distance, a marked commit is chosen rather than an ordinary one, so that a finger can hit it.
const MARK_REACH_PX = 12;
// With fewer commits than this, each is a tick. Evenly spaced ticks would fall between them.
const MOST_TICKS = 16;
const CHARACTER_PX = 9;

export function chart(curve, data) {
  const title = `${curve.name}: ${curve.title}`;
  const heading = h("h3", {}, title, h("span", { class: "muted" }, ` (${curve.better} is better)`));
  const caption = h("div", { class: "history-caption", "aria-live": "polite" });
  return h(
    "div",
    { class: "history-chart" },
    heading,
    responsive((width) => draw(curve, data, width, title, caption)),
    caption,
  );
}

function draw(curve, data, width, label, caption) {
  const { commits } = data;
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
    x: {
      domain: [-last / 100, last * 1.01],
      ticks: last < MOST_TICKS ? [...commits.keys()] : undefined,
      format: (place) => commits[place]?.[name] ?? "",
    },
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
  root.append(...releaseMarks(data.releases, x, [y(high + room), y(low - room)], width));
  for (const [place, level] of measured) root.append(svg("circle", { class: "dot", cx: x(place), cy: y(level), r: 2 }));
  for (const [place, level] of curve.direct) {
    root.append(svg("path", { class: "direct", d: `M${x(place)},${y(level) - 5}l5,5l-5,5l-5,-5z` }));
  }
  for (const place of curve.broken) {
    root.append(svg("path", { class: "broken", d: `M${x(place) - 4},${y(low - room) - 12}l8,8m0,-8l-8,8` }));
  }
  for (const place of curve.intermittent) {
    root.append(svg("path", { class: "intermittent", d: `M${x(place)},${y(low - room) - 13}l5,9h-10z` }));
  }
  const levels = new Map(measured.map(([place, level]) => [place, level]));
  const ring = (place, kind) => svg("circle", { class: kind, cx: x(place), cy: y(levels.get(place)), r: 6 });
  root.append(...curve.undecided.map((place) => ring(place, "undecided")));
  for (const { place, verdict, comparison } of curve.steps) {
    const mark = ring(place, `step ${verdict}`);
    root.append(
      comparison ? svg("a", { href: comparison, "aria-label": tooltipText(curve, data, place) }, mark) : mark,
    );
  }
  const cursor = svg("line", { class: "chosen", y1: y(high + room), y2: y(low - room), visibility: "hidden" });
  root.append(cursor);
  listen(root, curve, data, x, (place) => {
    for (const [name, value] of Object.entries({ x1: x(place), x2: x(place), visibility: "visible" })) {
      cursor.setAttribute(name, value);
    }
    fill(caption, captionParts(curve, data, place));
  });
  return root;
}

/** A line for each release, with its name on the side that has more room. Names that would collide go lower. */
function releaseMarks(releases, x, [top, bottom], width) {
  const rowEnds = [];
  return releases.flatMap(([place, name]) => {
    const length = name.length * CHARACTER_PX;
    const left = Math.max(0, x(place) + 4 + length > width ? x(place) - 4 - length : x(place) + 4);
    const free = rowEnds.findIndex((end) => end < left);
    const row = free < 0 ? rowEnds.length : free;
    rowEnds[row] = left + length;
    return [
      svg("line", { class: "release", x1: x(place), x2: x(place), y1: top, y2: bottom }),
      svg("text", { class: "release", x: left, y: top + 12 + 14 * row }, name),
    ];
  });
}

/** Pointing at the chart tells of the nearest commit, and a click or a tap calls `choose` with its place. */
function listen(root, curve, data, x, choose) {
  const marked = [...curve.steps.map((step) => step.place), ...curve.broken, ...curve.intermittent, ...curve.undecided];
  const known = [...marked, ...curve.stretches.flat().map(([place]) => place)];
  const placeAt = ({ clientX }) => {
    const distance = (place) => Math.abs(x(place) - (clientX - root.getBoundingClientRect().left));
    const near = marked.filter((place) => distance(place) <= MARK_REACH_PX);
    return (near.length ? near : known).reduce((a, b) => (distance(b) < distance(a) ? b : a));
  };
  let isTouch = false;
  root.addEventListener("pointerdown", (event) => {
    isTouch = event.pointerType === "touch";
  });
  root.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch") showTip(tooltipText(curve, data, placeAt(event)), event.clientX, event.clientY);
  });
  root.addEventListener("pointerleave", hideTip);
  root.addEventListener("click", (event) => {
    // A finger cannot hover. So a tap on a step shows its commit, and the caption has the link.
    if (isTouch) event.preventDefault();
    if (!event.target.closest("a") || isTouch) choose(placeAt(event));
    isTouch = false;
  });
}
