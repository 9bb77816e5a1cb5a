// A trace's events, as the subject of the frame's filter language.

import { compile } from "../frame/filter.js";
import { eventName, loadArguments } from "./trace.js";

/** As `compile`, with a test for events. Words are looked for in an event's name, label and category. */
export async function compileForEvents(trace, query) {
  // The arguments are most of a trace, and stay packed until they are asked for.
  const argumentsOf = /arg\s*[:!=]/i.test(query) ? await loadArguments(trace) : () => "";
  const columns = [
    { title: "Name", value: (event) => eventName(trace, event), alias: (event) => trace.labels[trace.nameOf[event]] },
    { title: "Category", value: (event) => trace.names[trace.category[event]] },
    { title: "Kind", value: (event) => trace.kinds[trace.kind[event]] },
    { title: "Track", value: (event) => trace.tracks[trace.track[event]].fullName },
    { title: "Arg", value: argumentsOf },
    { title: "Start", numeric: true, unit: "ns", value: (event) => trace.start[event] },
    { title: "Duration", numeric: true, unit: "ns", main: true, value: (event) => trace.duration[event] },
  ];
  // Millions of events share a few names, so each name is tested once.
  const fitting = (fits) => Uint8Array.from(trace.names, (name, place) => fits(name) || fits(trace.labels[place]));
  const having = (fits) => {
    const holds = fitting(fits);
    return (event) => holds[trace.nameOf[event]] === 1 || holds[trace.category[event]] === 1;
  };
  const hasAny = (fits) => trace.names.some((name, place) => fits(name) || fits(trace.labels[place]));
  return compile(query, { columns, rows: () => trace.kind.keys(), having, hasAny });
}
