// What was measured, where, and the command that measures it again.

import { h } from "../frame/dom.js";
import { table } from "../frame/table.js";
import { badge, card, copyButton, facts } from "../frame/widgets.js";
import { testLink } from "./common.js";

export function render(root, data) {
  const host = data.host.length ? facts(data.host) : h("p", { class: "muted" }, "Not recorded.");
  const parts = [
    card(
      "Reproduce",
      command("The command that was run", data.command),
      command("The same, held to these commits", data.pinned),
      command("Draw this report again from its output folder, on any machine", data.redraw),
      data.hints.map((hint) => h("p", { class: "muted" }, hint)),
    ),
    h("div", { class: "columns" }, data.variants.map(variantCard)),
    h("div", { class: "columns" }, card("Run", facts(data.run)), card("Host", host)),
    packagesCard(data.variants),
    testsCard(data.tests),
  ];
  root.append(...parts.filter(Boolean));
}

function command(purpose, text) {
  if (!text) return null;
  return h(
    "div",
    { class: "command" },
    h("p", { class: "muted" }, purpose),
    h("pre", {}, text),
    copyButton("Copy", text),
  );
}

function variantCard(variant) {
  return card(
    [variant.name, " ", variant.uncommitted && badge("with uncommitted changes", "warning")],
    facts(variant.facts),
  );
}

function packagesCard(variants) {
  const versions = variants.map((variant) => new Map(variant.packages));
  const differs = (name) => new Set(versions.map((of) => of.get(name))).size > 1;
  const names = [...new Set(versions.flatMap((of) => [...of.keys()]))].sort();
  const columns = [
    {
      key: "name",
      title: "Package",
      value: (name) => name,
      format: (name) => [name, " ", differs(name) && badge("differs", "warning")],
    },
    ...variants.map((variant, place) => ({
      key: `v${place}`,
      title: variant.name,
      value: (name) => versions[place].get(name),
    })),
  ];
  const rows = [...names.filter(differs), ...names.filter((name) => !differs(name))];
  return (
    names.length > 0 && card("Packages", table({ id: "packages", label: "Packages", columns, rows, pageSize: 15 }))
  );
}

function testsCard(tests) {
  const columns = [
    { key: "name", title: "Test", class: "name", format: (test) => h("a", { href: testLink({ test }) }, test) },
    tests.some((test) => test.command) && { key: "command", title: "Command", class: "name mono" },
    tests.some((test) => test.skipped) && { key: "skipped", title: "Skipped because", class: "name" },
  ].filter(Boolean);
  return (
    columns.length > 1 && card("Tests", table({ id: "tests", label: "Tests", columns, rows: tests, pageSize: 15 }))
  );
}
