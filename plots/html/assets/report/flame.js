// The flame graph, callers on top. Widths are one side's times; colours are the changes that analysis has shown.

import { legend } from "../frame/charts.js";
import { fill, h } from "../frame/dom.js";
import { percent } from "../frame/format.js";
import { remember } from "../frame/route.js";
import { hideTip, tip } from "../frame/tooltip.js";
import { choices } from "../frame/widgets.js";
import { explainedCard, seconds, statusKind } from "./common.js";

const ROW_PX = 22;
const NARROWEST_SHARE = 0.002;

export function flameCard({ profiler, tree, baseline, variant }, params) {
  const root = unpacked(tree, null, "");
  const graph = h("div", { class: "flame", role: "group", "aria-label": "Flame graph" });
  // A finger gets no tooltip, so the box that was chosen is described below the graph.
  const caption = h("p", { class: "muted flame-caption", "aria-live": "polite" });
  const reset = h("button", { type: "button", onclick: () => zoomTo(root) }, "Reset zoom");
  let side = baseline && params.widths === "baseline" ? "baseline_s" : "value_s";
  let focus = (params.zoom?.split(".") ?? []).reduce((node, place) => node?.children[Number(place)], root) ?? root;
  let boxes = new Map();

  function zoomTo(node) {
    focus = node;
    remember({ zoom: node.path });
    hideTip();
    draw();
    boxes.get(focus).focus({ preventScroll: true });
  }

  function draw() {
    while (focus.parent && !(focus[side] > 0)) focus = focus.parent;
    const placed = layOut(focus, side);
    boxes = new Map(placed.map((place) => [place.node, box(place)]));
    boxes.get(focus).tabIndex = 0;
    caption.textContent = describe(focus, root, side, baseline, variant).replaceAll("\n", " · ");
    reset.disabled = focus === root;
    graph.style.setProperty("height", `${(Math.max(...placed.map(({ node }) => node.depth)) + 1) * ROW_PX}px`);
    fill(graph, [...boxes.values()]);
  }

  function box({ node, left, width }) {
    const kind = statusKind(node.status) ?? "plain";
    const change = Math.abs((node.value_s ?? 0) - (node.baseline_s ?? 0)) / Math.max(node.value_s, node.baseline_s);
    const style = {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${node.depth * ROW_PX}px`,
      "--strength": `${Math.round(18 + 32 * (change || 0))}%`,
    };
    const text = describe(node, root, side, baseline, variant);
    const attributes = {
      type: "button",
      class: kind,
      style,
      tabindex: -1,
      "aria-label": text,
      "data-above": node.depth < focus.depth,
    };
    const onkeydown = (event) => step(event, node, boxes);
    return tip(
      h("button", { ...attributes, onclick: () => zoomTo(node), onkeydown }, width > 0.02 && label(node, width)),
      text,
    );
  }

  const chooseSide = (name) => {
    side = name === "baseline" ? "baseline_s" : "value_s";
    remember({ widths: name });
    draw();
  };
  const sides = [
    ["", variant],
    ["baseline", baseline],
  ];
  const key = [
    { label: "slower or new", color: "color-mix(in srgb, var(--worse) 45%, var(--surface))" },
    { label: "faster or gone", color: "color-mix(in srgb, var(--better) 45%, var(--surface))" },
    { label: "no change shown", color: "var(--border)" },
  ];
  draw();
  return explainedCard(
    baseline ? "Differential flame graph" : "Flame graph",
    `Each function lies under its caller, as wide as its time under ${profiler}. A click zooms.${baseline ? " What is gone shows with the baseline's widths." : ""}`,
    h(
      "div",
      { class: "controls" },
      baseline && [
        h("span", { class: "muted" }, "Widths of"),
        choices("Widths", sides, side === "value_s" ? "" : "baseline", chooseSide),
      ],
      reset,
      baseline && legend(key),
    ),
    graph,
    caption,
  );
}

function unpacked([name, place, baseline_s, value_s, status, children], parent, path) {
  const node = { name, place, baseline_s, value_s, status, parent, path, depth: parent ? parent.depth + 1 : 0 };
  node.children = children.map((child, index) => unpacked(child, node, path ? `${path}.${index}` : `${index}`));
  return node;
}

/** The boxes in view, in shares of the width: the callers of the focus, itself, and all that it calls. */
function layOut(focus, side) {
  const placed = [];
  for (let node = focus.parent; node; node = node.parent) placed.unshift({ node, left: 0, width: 1 });
  const place = (node, left, width) => {
    placed.push({ node, left, width });
    let next = left;
    for (const child of node.children) {
      const share = child[side] / focus[side];
      if (share >= NARROWEST_SHARE) place(child, next, share);
      next += share || 0;
    }
  };
  place(focus, 0, 1);
  return placed;
}

/** Every file has a "<module>", so that name alone says nothing. A narrow box has no room for namespaces. */
function label({ name, place }, width) {
  const file = place.replace(/:\d+$/, "").split("/").slice(-2).join("/");
  const shown = width < 0.3 ? name.split(/::(?!\{)/).at(-1) : name;
  return name === "<module>" ? file : [shown, h("span", {}, ` ${file}`)];
}

function describe(node, root, side, baseline, variant) {
  const time = (name, value) => `${name}: ${value === null ? "not sampled" : seconds(value)}`;
  const status = node.status === "same" ? "no change shown" : node.status;
  const share = `${percent((100 * node[side]) / root[side])} of the run`;
  const lines = [
    node.name,
    node.place,
    baseline && time(baseline, node.baseline_s),
    time(variant, node.value_s),
    status ? `${share}; ${status}` : share,
  ];
  return lines.filter(Boolean).join("\n");
}

/** Up to the caller, down to the first callee, left and right along the row. */
function step(event, node, boxes) {
  const row = [...boxes.keys()].filter((other) => other.depth === node.depth);
  const targets = {
    ArrowUp: node.parent,
    ArrowDown: node.children.find((child) => boxes.has(child)),
    ArrowLeft: row[row.indexOf(node) - 1],
    ArrowRight: row[row.indexOf(node) + 1],
  };
  if (!(event.key in targets) || event.altKey) return;
  event.preventDefault();
  const target = boxes.get(targets[event.key]);
  if (!target) return;
  event.target.tabIndex = -1;
  target.tabIndex = 0;
  target.focus();
}
