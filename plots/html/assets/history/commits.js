// Every commit of a history, the newest first.

import { table } from "../frame/table.js";
import { card } from "../frame/widgets.js";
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
  const rows = data.commits.map((commit, place) => ({ ...commit, state: state(commit, place) })).toReversed();
  const columns = [
    ...commitColumns((commit) => commit),
    { key: "author", title: "Author", class: "name" },
    { key: "date", title: "Date", class: "unbroken" },
    { key: "state", title: "Result", class: "name" },
  ];
  root.append(card("Commits that touch the project", table({ columns, rows, label: "Commits" })));
}
