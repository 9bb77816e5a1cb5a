// The page's one tooltip.

import { fill, h } from "./dom.js";

const GAP = 12;
const box = h("div", { class: "tooltip", role: "tooltip", hidden: true });
document.body.append(box);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
addEventListener("scroll", () => hideTip(), { passive: true });
addEventListener("pointerdown", (event) => event.pointerType === "touch" && hideTip(), { capture: true });

/** Show text (line breaks are kept) or elements near a point of the window. */
export function showTip(content, x, y) {
  fill(box, content).hidden = false;
  const left = Math.min(x + GAP, document.documentElement.clientWidth - box.offsetWidth - GAP);
  const top = y + GAP + box.offsetHeight > innerHeight ? y - GAP - box.offsetHeight : y + GAP;
  box.style.setProperty("translate", `${Math.max(0, left)}px ${Math.max(0, top)}px`);
}

export function hideTip() {
  box.hidden = true;
}

/** Give an element a tooltip, on hover, on a tap and on focus. `content` may be a function. Gives the element. */
export function tip(element, content) {
  const show = (x, y) => showTip(typeof content === "function" ? content() : content, x, y);
  element.addEventListener("pointermove", (event) => show(event.clientX, event.clientY));
  // A finger leaves as soon as it is lifted, so its tooltip stays until the next touch.
  element.addEventListener(
    "pointerdown",
    (event) => event.pointerType === "touch" && show(event.clientX, event.clientY),
  );
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTip());
  // Chromium makes any shape that listens for focus a stop for the Tab key.
  if (!element.matches("a, button, [tabindex]")) return element;
  element.addEventListener("focus", () => {
    const { left, bottom } = element.getBoundingClientRect();
    if (element.matches(":focus-visible")) show(left, bottom);
  });
  element.addEventListener("blur", hideTip);
  return element;
}
