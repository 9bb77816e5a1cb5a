// Tables of events, of groups of them, and of counter samples.

import { timeColumn } from "../frame/columns.js";
import { csv } from "../frame/csv.js";
import { h } from "../frame/dom.js";
import { integer, number, percent } from "../frame/format.js";
import { table } from "../frame/table.js";
import { download } from "../frame/widgets.js";
import { clock } from "./canvas.js";
import { endOf, eventLabel, eventName, loadArguments, timestamp } from "./trace.js";

const PAGE_SIZE = 50;

/** The label is shown and sorted by. The whole name is in the tooltip and the export, and a filter finds both. */
export function nameColumn(title, nameOf, labelOf) {
  return {
    key: "name",
    title,
    value: nameOf,
    format: (name, row) => h("span", { title: name }, labelOf(row)),
    sortValue: labelOf,
    alias: labelOf,
    class: "name",
  };
}

function startColumn(value) {
  return timeColumn("start", "Start", { value, format: (ns) => clock(ns) });
}

/** Rows are events. The export has more than the table: exact timestamps, ids and arguments. */
export function eventTable(trace, events, label, onSelect) {
  const trackOf = (event) => trace.tracks[trace.track[event]].fullName;
  const labelOf = (event) => eventLabel(trace, event);
  // Comparing a million long names takes a minute; comparing their ranks does not.
  let ranks = null;
  const rankOf = (event) => {
    ranks ??= new Map(trace.labels.toSorted().map((text, rank) => [text, rank]));
    return ranks.get(labelOf(event));
  };
  const columns = [
    { ...nameColumn("Name", (event) => eventName(trace, event), labelOf), sortValue: rankOf },
    { key: "kind", title: "Kind", value: (event) => trace.kinds[trace.kind[event]], sortValue: (e) => trace.kind[e] },
    { key: "track", title: "Track", value: trackOf, sortValue: (event) => trace.track[event], class: "one-line" },
    startColumn((event) => trace.start[event]),
    timeColumn("duration", "Duration", { value: (event) => trace.duration[event] }),
  ];
  const options = { columns, rows: events, label, onSelect, filter: false, exportable: false, pageSize: PAGE_SIZE };
  const element = table({ ...options, empty: "No event matches." });
  const exporter = h("button", { type: "button", onclick: () => exportEvents(trace, events) }, "Export CSV");
  const footer = element.querySelector(".table-footer") ?? element.appendChild(h("div", { class: "table-footer" }));
  footer.append(exporter);
  return element;
}

async function exportEvents(trace, events) {
  const argumentsOf = await loadArguments(trace);
  const id = (value) => (value < 0 ? "" : value);
  const row = (event) => [
    eventName(trace, event),
    trace.kinds[trace.kind[event]],
    trace.names[trace.category[event]],
    trace.tracks[trace.track[event]].fullName,
    trace.tracks[trace.stream[event]]?.name,
    trace.start[event],
    trace.duration[event],
    timestamp(trace, trace.start[event]),
    timestamp(trace, endOf(trace, event)),
    id(trace.correlation[event]),
    id(trace.dispatch[event]),
    argumentsOf(event),
  ];
  const titles = "name kind category track stream start_ns duration_ns start_timestamp end_timestamp";
  // In pieces, since one string cannot hold millions of rows. Only the first keeps its byte order mark.
  const pieces = [csv([`${titles} correlation_id dispatch_id arguments`.split(" ")])];
  for (let at = 0; at < events.length; at += 10000) pieces.push(csv(events.slice(at, at + 10000).map(row)).slice(1));
  download("events.csv", new Blob(pieces), "text/csv");
}

/** Rows are from `groups`. Their keys are places in `names` and `labels`. `whole` is the time that shares refer to. */
export function groupTable(rows, label, title, { names, labels = names }, whole, onSelect) {
  const share = (group) => (100 * group.total) / whole;
  const columns = [
    nameColumn(
      title,
      ({ key }) => names[key],
      ({ key }) => labels[key],
    ),
    { key: "count", title: "Count", numeric: true, format: integer },
    timeColumn("total", "Total"),
    { key: "share", title: "Share", unit: "%", numeric: true, value: share, format: (v) => percent(v) },
    timeColumn("mean", "Mean", { value: (group) => group.total / group.count }),
    timeColumn("least", "Shortest"),
    timeColumn("most", "Longest"),
  ];
  return table({ columns, rows, label, onSelect, filter: false, pageSize: PAGE_SIZE, empty: "No event matches." });
}

/** Rows are places in one counter. */
export function sampleTable(trace, counter, places, onSelect) {
  const columns = [
    startColumn((at) => counter.start[at]),
    timeColumn("duration", "Holds for", { value: (at) => counter.duration[at] }),
    { key: "value", title: "Value", numeric: true, value: (at) => counter.values[at], format: (v) => number(v, 7) },
    { key: "stamp", title: "Timestamp (ns)", value: (at) => timestamp(trace, counter.start[at]), sortable: false },
  ];
  return table({ columns, rows: places, label: "Samples", onSelect, filter: false, pageSize: PAGE_SIZE });
}
