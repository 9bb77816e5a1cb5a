// What both views of a history show of a commit and of a change.

import { h } from "../frame/dom.js";
import { badge } from "../frame/widgets.js";

/** A link to the site that hosts the repository, or plain text if its address is not known. */
export function outward(text, href) {
  return href ? h("a", { href, rel: "noreferrer" }, text) : text;
}

/** The columns that name a commit. `commitOf` gives a row's. */
export function commitColumns(commitOf) {
  return [
    {
      key: "commit",
      title: "Commit",
      class: "mono",
      value: (row) => commitOf(row).id,
      format: (_, row) => outward(commitOf(row).short, commitOf(row).address),
    },
    {
      key: "pr",
      title: "PR",
      value: (row) => commitOf(row).request,
      format: (number, row) => (number ? outward(`#${number}`, commitOf(row).requestAddress) : ""),
    },
    { key: "subject", title: "Subject", class: "name", value: (row) => commitOf(row).subject },
  ];
}

export const CHANGE_COLUMNS = [
  { key: "label", title: "Test", csvTitle: "Case", class: "name" },
  { key: "values", title: "Before and after", class: "unbroken", sortable: false },
  {
    key: "percent",
    title: "Change",
    unit: "%",
    numeric: true,
    main: true,
    sortValue: (row) => row.loss,
    alias: (row) => `${row.change} ${row.verdict}`,
    format: (_, row) => [
      badge(row.change, row.verdict),
      h("div", { class: "muted wrapping", title: "The range in which the true change lies" }, row.interval),
      row.also ? h("div", { class: "wrapping" }, row.also) : null,
    ],
  },
];
