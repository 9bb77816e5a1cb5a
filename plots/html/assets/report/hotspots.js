// The lines that changed, and the most expensive others, across all tests.

import { h } from "../frame/dom.js";
import { update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, choices } from "../frame/widgets.js";
import { caseLabel, explainedCard, seconds, statusBadge, testLink, variantName } from "./common.js";

export function render(root, data, params) {
  const changed = data.hotspots.filter((spot) => spot.status && spot.status !== "same");
  const comparing = data.hotspots.some((spot) => spot.status);
  const all = params.lines === "all" || !changed.length;
  const time = (key, title, signed) => ({
    key,
    title,
    unit: "s",
    numeric: true,
    format: (value) => seconds(value, signed),
  });
  const several = new Set(data.hotspots.map((spot) => spot.variant)).size > 1;
  const described = (spot) => `${spot.place} ${spot.function}: ${spot.source}`;
  const columns = [
    { key: "line", title: "Line", class: "line", value: described, format: (_, spot) => line(spot) },
    comparing && time("change_s", "Change", true),
    comparing && time("baseline_s", "Baseline"),
    time("value_s", "Time"),
    comparing && { key: "status", title: "Status", format: statusBadge },
    { key: "test", title: "Test", class: "name", value: caseLabel },
    several && { key: "variant", title: "Version", csvTitle: "Variant", format: (name) => variantName(data, name) },
    { key: "kind", title: "Kind" },
    { key: "profiler", title: "Found by" },
  ];
  const weight = (spot) => Math.abs((all ? spot.value_s : spot.change_s) ?? 0);
  const rows = [...(all ? data.hotspots : changed)].sort((a, b) => weight(b) - weight(a));
  const options = [
    ["", `Changed (${changed.length})`],
    ["all", "With the most expensive"],
  ];
  const controls =
    changed.length > 0 && choices("Lines", options, all ? "all" : "", (lines) => update({ lines, "spots.page": null }));
  const none =
    comparing && !changed.length ? "No line was shown to change; these are the most expensive of each test. " : "";
  root.append(
    explainedCard(
      "Hotspots",
      `${none}The source lines behind the times, as a profiler saw them, the largest first. A dash means too little time to be seen. Choose a line to see the code around it.`,
      table({
        id: "spots",
        label: "Hotspots",
        columns: columns.filter(Boolean),
        rows,
        controls,
        empty: "No line of the project was sampled.",
      }),
    ),
  );
}

function line(spot) {
  return [
    h(
      "div",
      { class: "where" },
      h("a", { href: testLink(spot, { line: spot.place }) }, spot.place),
      h("span", { class: "muted" }, spot.function),
      spot.touched && badge("edited", "warning"),
      spot.caveat && badge("doubtful", "warning"),
    ),
    h("code", { class: "muted" }, spot.source),
    spot.caveat && h("div", { class: "muted" }, `Doubtful: ${spot.caveat}.`),
  ];
}
