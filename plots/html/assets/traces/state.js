// What the reader has chosen on a timeline. It is read from the address, and written back to it.

import { rememberSoon } from "../frame/route.js";
import { compileForEvents } from "./query.js";
import { endOf } from "./trace.js";

const NARROWEST_NS = 10;
// Some programs make a stream for every step. Their work is on the queues too.
const MOST_STREAMS_SHOWN = 16;

export async function stateOf(trace, params) {
  const state = new State(trace, params);
  await state.find(params.q ?? "");
  // A link with an event and no view leads to that event.
  if (state.event >= 0 && !params.view) state.uncover([state.event]);
  return state;
}

/** The selected range of the address, or null. */
export function rangeIn(params) {
  return rising(params.range)[0] ?? null;
}

class State {
  constructor(trace, params) {
    this.trace = trace;
    this.listeners = [];
    const manyStreams = trace.tracks.filter((track) => track.kind === "stream").length > MOST_STREAMS_SHOWN;
    this.usual = Uint8Array.from(trace.tracks, (track) => !(manyStreams && track.kind === "stream"));
    this.shown = this.usual.slice();
    for (const [first, last] of pairs(params.flip)) {
      for (let i = Math.max(0, first); i <= last && i < this.shown.length; i++) this.shown[i] = 1 - this.usual[i];
    }
    this.event = /^\d+$/.test(params.event) && params.event < trace.length ? Number(params.event) : -1;
    this.view = this.clamped(rising(params.view)[0] ?? (this.event < 0 ? trace.extent : this.around([this.event])));
    this.range = rangeIn(params);
    this.marks = rising(params.marks);
    this.only = params.only === "1";
    this.tab = params.tab || (this.event < 0 ? "events" : "event");
  }

  /** Calls `listener` after any of the named fields has changed. */
  on(fields, listener) {
    this.listeners.push([fields, listener]);
  }

  set(changes) {
    Object.assign(this, changes);
    for (const [fields, listener] of this.listeners) if (fields.some((field) => field in changes)) listener();
  }

  /** Keeps the address up to date. Gives the function to call when the view is left. */
  attach() {
    const save = () => rememberSoon(this.address());
    this.on(["view", "range", "marks", "event", "query", "only", "shown", "tab"], save);
    // What was uncovered for a linked event must stay so once another is selected.
    if (this.event >= 0) save();
    return () => {
      this.listeners = [];
    };
  }

  address() {
    const flipped = [];
    for (const [i, shown] of this.shown.entries()) {
      if (shown === this.usual[i]) continue;
      if (flipped.at(-1)?.[1] === i - 1) flipped.at(-1)[1] = i;
      else flipped.push([i, i]);
    }
    const text = (list) => list.map((pair) => pair.map(Math.round).join("_")).join("*");
    return {
      view: text([this.view]),
      range: text(this.range ? [this.range] : []),
      marks: text(this.marks),
      flip: text(flipped),
      event: this.event < 0 ? "" : this.event,
      q: this.query,
      only: this.only ? 1 : "",
      tab: this.tab,
    };
  }

  async find(query) {
    this.asked = query;
    const search = await compileForEvents(this.trace, query);
    if (this.asked !== query) return;
    const matches = search.test && new Uint8Array(this.trace.length);
    if (matches) for (let i = 0; i < matches.length; i++) matches[i] = search.test(i);
    this.set({ query, search, matches });
  }

  isShown(event) {
    return this.shown[this.trace.track[event]] === 1 || this.shown[this.trace.stream[event]] === 1;
  }

  show(tracks, visible) {
    for (const track of tracks) this.shown[track.index] = visible;
    this.set({ shown: this.shown });
  }

  /** Undoes whatever hides these events: their tracks being hidden, or "Only matches". */
  uncover(events) {
    const { track, tracks } = this.trace;
    const hidden = new Set(events.filter((event) => !this.isShown(event)).map((event) => tracks[track[event]]));
    if (hidden.size) this.show(hidden, true);
    if (this.only && events.some((event) => this.matches?.[event] === 0)) this.set({ only: false });
  }

  clamped([from, to]) {
    const [first, last] = this.trace.extent;
    const width = Math.min(Math.max(to - from, NARROWEST_NS), last - first);
    const start = Math.min(Math.max((from + to - width) / 2, first), last - width);
    return [start, start + width];
  }

  look(view) {
    this.set({ view: this.clamped(view) });
  }

  /** A factor below 1 zooms in. The time `at` stays where it is. */
  zoom(factor, at = (this.view[0] + this.view[1]) / 2) {
    const limited = Math.max(factor, NARROWEST_NS / (this.view[1] - this.view[0]));
    this.look(this.view.map((time) => at + (time - at) * limited));
  }

  pan(ns) {
    this.look(this.view.map((time) => time + ns));
  }

  around(events) {
    const from = events.reduce((least, event) => Math.min(least, this.trace.start[event]), Infinity);
    const to = events.reduce((most, event) => Math.max(most, endOf(this.trace, event)), 0);
    const margin = (to - from) / 4 || 1000;
    return [from - margin, to + margin];
  }

  /** Selects an event and brings it on screen; zooms only where it could not be made out. */
  reveal(event, changes = {}) {
    const [from, to, width] = [this.trace.start[event], endOf(this.trace, event), this.view[1] - this.view[0]];
    this.uncover([event]);
    if (to - from < width / 300) this.look([from - 10 * (to - from || 100), to + 10 * (to - from || 100)]);
    else if (to - from > width) this.look(this.around([event]));
    else if (from < this.view[0] || to > this.view[1]) this.look([(from + to - width) / 2, (from + to + width) / 2]);
    this.set({ event, ...changes, jump: { event } });
  }

  bookmark() {
    this.set({ marks: [...this.marks, this.view.map(Math.round)] });
  }
}

function rising(text) {
  return pairs(text).filter(([from, to]) => from < to);
}

function pairs(text = "") {
  const found = text.split("*").map((pair) => pair.split("_").map(Number));
  return found.filter((pair) => pair.length === 2 && pair.every(Number.isFinite));
}
