// Every commit of a history, the newest first.

import { table } from "../frame/table.js";
import { badge, card } from "../frame/widgets.js";
import { commitColumns } from "./parts.js";

export function render(root, data) {
  const changes = new Map();
  for (const row of [...data.steps, ...data.undecided])
    for (const place of [...(row.candidates ?? []), row.place]) {
      const change = [`${row.label} ${row.change}`, row.suspects].filter(Boolean).join(", ");
      changes.set(place, [...(changes.get(place) ?? []), change]);
    }
  const state = (commit, place) =>
    [...(changes.get(place) ?? []), commit.broken].filter(Boolean).join("; ") || commit.state;
  const rows = data.commits.map((commit, place) => ({ ...commit, place, state: state(commit, place) })).toReversed();
  const marks = new Map();
  const mark = (items, text, kind) => {
    for (const item of items) marks.set(item.place, badge(text ?? item.verdict, kind ?? item.verdict));
  };
  // Later marks replace earlier ones, so the most serious comes last.
  mark(data.undecided, "undecided", "inconclusive");
  mark(data.steps.filter((step) => step.verdict === "better"));
  mark(data.intermittent, "unreliable", "failed");
  mark(data.steps.filter((step) => step.verdict === "worse"));
  mark(data.breakages, "broken", "failed");
  const releases = new Map(data.releases);
  const format = (text, { place }) => [
    marks.has(place) && [marks.get(place), " "],
    text,
    releases.has(place) && [" ", badge(releases.get(place), "same")],
  ];
  const columns = [
    ...commitColumns((commit) => commit),
    { key: "author", title: "Author", class: "name" },
    { key: "date", title: "Date", class: "unbroken" },
    { key: "state", title: "Result", class: "name", format },
  ];
  root.append(card("Commits that touch the project", table({ columns, rows, label: "Commits" })));
}
