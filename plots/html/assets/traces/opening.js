// What each tab opens with: the main finding, and the notes on what was left out.

import { h } from "../frame/dom.js";
import { notice } from "../frame/widgets.js";

/** The notes share one box, so that they do not push the view off the first screen. */
export function opening(headline, notes) {
  const lines = notes.map((note) => h("div", {}, note));
  return [
    headline !== "" && h("p", { class: "trace-headline" }, headline),
    lines.length > 0 && notice(lines, "warning"),
  ];
}
