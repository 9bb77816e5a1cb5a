// The named results that one test's program reports, such as the benchmarks of a suite.

import { h } from "../frame/dom.js";
import { table } from "../frame/table.js";
import { badge } from "../frame/widgets.js";
import { caseLabel, changeText, explainedCard, isJudged, metricOf, testLink, verdictText } from "./common.js";
import { gridRows } from "./grid.js";

/** Each named result with its worst verdict, the worst first. */
export function rowsCard({ data, test }) {
  const names = new Set(test.rows);
  const results = data.results.filter((result) => names.has(result.test) && isJudged(data, result));
  if (!results.length) return null;
  const comparing = data.compared.length > 0;
  const verdict = (text, result) => (comparing || result.verdict === "failed") && badge(text, result.verdict);
  const columns = [
    {
      key: "name",
      title: "Result",
      class: "name",
      value: caseLabel,
      format: (label, result) => h("a", { href: testLink(result) }, label),
    },
    data.compared.length > 1 && { key: "variant", title: "Version" },
    { key: "metric", title: "Metric", value: (result) => metricOf(data, result.metric).title },
    { key: "verdict", title: "Verdict", value: verdictText, format: verdict },
    comparing && {
      key: "shown_pct",
      title: "Change",
      unit: "%",
      numeric: true,
      sortValue: (result) => result.loss,
      format: (_, result) => changeText(result),
    },
  ];
  const rows = gridRows(results).map(({ cells: [worst] }) => worst);
  return explainedCard(
    "Results that it reports",
    "The program prints these itself. The worst come first, and a name opens its details.",
    table({ id: "rows", label: "Reported results", columns: columns.filter(Boolean), rows, exportable: false }),
  );
}
