// A trace in memory. An event is an index into the columns, which are sorted by start.
// Times are whole nanoseconds from the origin, which a number holds exactly; the origin itself is a BigInt.

import { column, inflate } from "./unpack.js";

export const MOST_LANES = 32;
const loaded = new WeakMap();

export function loadTrace(data) {
  if (!loaded.has(data)) loaded.set(data, load(data));
  return loaded.get(data);
}

async function load(data) {
  const trace = { ...data, origin: BigInt(data.origin), length: data.columns.kind.length, chunks: [] };
  const wide = { start_ns: "start", duration_ns: "duration", correlation_id: "correlation", dispatch_id: "dispatch" };
  const narrow = { name: "nameOf", arguments: "argumentsOf" };
  const unpack = async ([key, packed]) => {
    trace[wide[key] ?? narrow[key] ?? key] = await column(packed, key in wide ? Float64Array : Int32Array);
  };
  const counter = async (packed) => ({
    ...packed,
    start: await column(packed.start),
    duration: await column(packed.duration),
    values: new Float64Array(await inflate(packed.values)),
  });
  await Promise.all(Object.entries(data.columns).map(unpack));
  trace.counters = await Promise.all(data.counters.map(counter));
  trace.tracks = data.tracks.map((track, index) => ({
    ...track,
    index,
    fullName: `${data.owners[track.owner].fullName}, ${track.name}`,
  }));
  trace.labels = data.names.map((name, place) => data.labels[place] ?? name);
  fillTracks(trace);
  trace.colors = colors(trace);
  return trace;
}

function fillTracks(trace) {
  const { tracks, track, stream } = trace;
  const counts = new Int32Array(tracks.length);
  const eachPlace = (visit) => {
    for (let i = 0; i < trace.length; i++) {
      visit(track[i], i);
      if (stream[i] >= 0) visit(stream[i], i);
    }
  };
  eachPlace((index) => counts[index]++);
  const members = tracks.map((one) => new Int32Array(counts[one.index]));
  counts.fill(0);
  eachPlace((index, event) => {
    members[index][counts[index]++] = event;
  });
  for (const one of tracks) Object.assign(one, stack(trace, members[one.index]));
  for (const counter of trace.counters) {
    const low = counter.values.reduce((least, value) => Math.min(least, value), 0);
    const high = counter.values.reduce((most, value) => Math.max(most, value), 0);
    const reach = reachOf(counter.start.length, (i) => counter.start[i] + counter.duration[i]);
    Object.assign(tracks[counter.track], { counter, low, high, reach, count: counter.values.length });
  }
}

/** Gives each event the first lane that is free; for nested calls that is their depth. */
function stack({ start, duration }, events) {
  const lane = new Uint8Array(events.length);
  const ends = [];
  for (let at = 0; at < events.length; at++) {
    const from = start[events[at]];
    let free = 0;
    while (free < ends.length && free < MOST_LANES - 1 && ends[free] > from) free++;
    ends[free] = Math.max(ends[free] ?? 0, from + duration[events[at]]);
    lane[at] = free;
  }
  const reach = reachOf(events.length, (at) => start[events[at]] + duration[events[at]]);
  return { events, lane, lanes: ends.length, reach, count: events.length };
}

/** The latest end so far. It never falls, so the first item that reaches a time can be found by bisection. */
function reachOf(length, endOf) {
  const reach = new Float64Array(length);
  for (let at = 0; at < length; at++) reach[at] = Math.max(at ? reach[at - 1] : 0, endOf(at));
  return reach;
}

/** A place in the palette for each name. The ten longest kernels all differ, and keep their colour in every view. */
function colors(trace) {
  const places = Uint8Array.from(trace.names, (name) => hash(name) % 10);
  const times = new Float64Array(trace.names.length);
  const kernel = trace.kinds.indexOf("kernel");
  for (let i = 0; i < trace.length; i++) if (trace.kind[i] === kernel) times[trace.nameOf[i]] += trace.duration[i];
  const longest = [...times.keys()].filter((name) => times[name]).sort((a, b) => times[b] - times[a]);
  for (const [rank, name] of longest.entries()) places[name] = rank % 10;
  return places;
}

function hash(text) {
  let value = 0;
  for (let i = 0; i < text.length; i++) value = (value * 31 + text.charCodeAt(i)) % 65521;
  return value;
}

/** The first place in a sorted array whose value is at least `value`. */
export function firstFrom(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function eventName(trace, event) {
  return trace.names[trace.nameOf[event]];
}

/** Short enough to be shown whole, and different for every name. */
export function eventLabel(trace, event) {
  return trace.labels[trace.nameOf[event]];
}

export function endOf(trace, event) {
  return trace.start[event] + trace.duration[event];
}

/** The timestamp as the profiler recorded it, as text. */
export function timestamp(trace, ns) {
  return String(trace.origin + BigInt(ns));
}

/** The call that launched an event, or the GPU work that it launched. */
export function linked(trace, event) {
  if (trace.call[event] >= 0) return [trace.call[event]];
  const work = [];
  for (let at = trace.call.indexOf(event); at >= 0; at = trace.call.indexOf(event, at + 1)) work.push(at);
  return work;
}

/** The events that touch a range (or all, for none) and pass a test. */
export function eventsIn(trace, range, passes) {
  const [from, to] = range ?? [-Infinity, Infinity];
  const events = [];
  for (let i = 0; i < trace.length && trace.start[i] <= to; i++) {
    if (trace.start[i] + trace.duration[i] >= from && passes(i)) events.push(i);
  }
  return events;
}

/** Count and times for each key, most time first. */
export function groups(trace, events, keyOf) {
  const found = new Map();
  for (const event of events) {
    const [key, time] = [keyOf(event), trace.duration[event]];
    if (!found.has(key)) found.set(key, { key, count: 0, total: 0, least: time, most: time, longest: event });
    const group = found.get(key);
    group.count++;
    group.total += time;
    group.least = Math.min(group.least, time);
    if (time > group.most) Object.assign(group, { most: time, longest: event });
  }
  return [...found.values()].sort((a, b) => b.total - a.total);
}

/** Whether an event keeps a GPU busy. */
export function isWork(trace, event) {
  const kind = trace.kinds[trace.kind[event]];
  return kind === "kernel" || kind === "copy";
}

/** What busy shares refer to: the part of a range between the first GPU work and the last. It may be empty. */
export function workingPart({ work }, range) {
  const from = Math.max(range[0], work[0]);
  return [from, Math.max(from, Math.min(range[1], work[1]))];
}

/** The time within a range in which at least one of the events ran. They are sorted by start. */
export function busyTime({ start, duration }, events, [from, to]) {
  let [busy, reach] = [0, from];
  for (let at = 0; at < events.length && start[events[at]] < to; at++) {
    const end = Math.min(to, start[events[at]] + duration[events[at]]);
    if (end > reach) {
      busy += end - Math.max(reach, start[events[at]]);
      reach = end;
    }
  }
  return busy;
}

/** Unpacks the arguments of one event, or of all, and gives a function from an event to their JSON text. */
export async function loadArguments(trace, event) {
  const size = trace.argumentsPerChunk;
  const wanted = event === undefined ? trace.arguments.keys() : [Math.floor(trace.argumentsOf[event] / size)];
  for (const chunk of wanted) {
    trace.chunks[chunk] ??= new TextDecoder().decode(await inflate(trace.arguments[chunk])).split("\n");
  }
  return (one) => `{${trace.chunks[Math.floor(trace.argumentsOf[one] / size)][trace.argumentsOf[one] % size]}}`;
}
