// The lines that hold more memory at the peak than in the baseline, or less.

import { h } from "../frame/dom.js";
import { badge, disclosure } from "../frame/widgets.js";
import { explainedCard } from "./common.js";
import { sourceBlock } from "./profile.js";

export function memoryCard({ test, size, variant, params }) {
  const explanation = test.memory.find((one) => one.size === size && one.variant === variant);
  if (!explanation) return null;
  const isLinked = (spot) => spot.place === params.line;
  const hasLink = explanation.lines.some(isLinked);
  const held = explainedCard(
    `Memory of ${variant} at the peak`,
    explanation.credit,
    explanation.lines.length
      ? explanation.lines.map((spot, place) => heldBy(spot, place, hasLink ? isLinked(spot) : place === 0))
      : h("p", { class: "muted" }, "No line holds the difference."),
  );
  held.toggleAttribute("data-target", hasLink);
  return held;
}

function heldBy(spot, place, open) {
  return disclosure(
    `memory-${place}`,
    { class: `hotspot ${spot.is_doubtful ? "" : spot.is_more ? "worse" : "better"}`, open },
    [
      h(
        "span",
        { class: "where" },
        h("strong", {}, spot.place),
        h("span", { class: "muted" }, spot.function),
        spot.touched && badge("edited", "warning"),
        spot.is_doubtful && badge("doubtful", "warning"),
      ),
      h("span", { class: "numeric" }, spot.amounts),
      h("span", { class: "numeric change" }, spot.change),
      spot.source && h("code", { class: "clipped" }, spot.source),
    ],
    spot.context.length > 0 && sourceBlock(spot.context, spot.line),
    spot.remarks && h("p", {}, spot.remarks),
  );
}
