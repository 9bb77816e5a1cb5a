// Below the timeline: the selected event, and tables of what is on the shown tracks within the selected range.

import { fill, h } from "../frame/dom.js";
import { duration, integer, number } from "../frame/format.js";
import { params, remember, rememberSoon } from "../frame/route.js";
import { card, choices, facts, filterBox, select } from "../frame/widgets.js";
import { clock, spanText } from "./canvas.js";
import { compileForEvents } from "./query.js";
import { eventTable, groupTable, sampleTable } from "./tables.js";
import { endOf, eventName, eventsIn, firstFrom, groups, linked, loadArguments, timestamp } from "./trace.js";

const TITLES = { event: "Selected event", events: "Events", samples: "Counter samples" };

export function details(trace, state) {
  const [tabs, body] = [h("div", { class: "controls" }), h("div", { class: "stack" })];
  const panels = { event: eventPanel, events: eventsPanel(trace, state), samples: samplesPanel(trace, state) };
  const offered = Object.entries(TITLES).filter(([tab]) => tab !== "samples" || trace.counters.length);
  let [turn, timer] = [0, 0];

  async function draw() {
    const mine = ++turn;
    const tab = offered.some(([name]) => name === state.tab) ? state.tab : "events";
    const scope = `On the shown tracks, ${state.range ? `from ${spanText(state.range)}` : "over the whole trace"}`;
    const content = await panels[tab](trace, state);
    if (mine !== turn) return;
    const focused = tabs.contains(document.activeElement);
    const buttons = choices("Details", offered, tab, (chosen) => state.set({ tab: chosen }));
    fill(tabs, buttons, tab !== "event" && h("span", { class: "muted" }, scope));
    if (focused) buttons.querySelector('[aria-pressed="true"]').focus();
    fill(body, content);
  }

  state.on(["tab"], draw);
  state.on(["event"], () => state.tab === "event" && draw());
  // A range changes all through a drag.
  state.on(["range", "shown"], () => {
    clearTimeout(timer);
    rememberSoon({ "events.page": "", "groups.page": "", "samples.page": "" });
    if (state.tab !== "event") timer = setTimeout(draw, 120);
  });
  return Object.assign(card("", tabs, body), { draw });
}

async function eventPanel(trace, state) {
  const { event } = state;
  if (event < 0) return h("p", { class: "muted" }, "Click an event on the timeline or in a table.");
  const [start, call, others] = [trace.start[event], trace.call[event], linked(trace, event)];
  const length = trace.duration[event];
  const known = [
    ["Kind", `${trace.kinds[trace.kind[event]]} (${trace.names[trace.category[event]]})`],
    ["Track", trace.tracks[trace.track[event]].fullName],
    trace.stream[event] >= 0 && ["Stream", trace.tracks[trace.stream[event]].fullName],
    ["Start", clock(start)],
    ["Duration", duration(length) + (length < 1000 ? "" : ` (${integer(length)} ns)`)],
    ["Timestamps", `${timestamp(trace, start)} to ${timestamp(trace, endOf(trace, event))} ns`],
    call >= 0 && start >= trace.start[call] && ["Since its call began", duration(start - trace.start[call])],
    trace.correlation[event] >= 0 && ["Correlation id", String(trace.correlation[event])],
    trace.dispatch[event] >= 0 && ["Dispatch id", String(trace.dispatch[event])],
  ];
  const part = (title, content) => h("div", { class: "stack tight" }, title, content);
  const own = await argumentsOf(trace, event);
  // Some formats record the grid or the size only with the GPU work.
  const borrowed = !own.length && call < 0 && others.length === 1 ? await argumentsOf(trace, others[0]) : [];
  const pairs = [...own, ...borrowed, ...countersOf(trace, event)];
  const title = h("h3", {}, borrowed.length ? "Arguments of its GPU work" : "Arguments");
  const showBoth = () => {
    state.uncover([event, ...others]);
    state.look(state.around([event, ...others]));
  };
  const both = h("button", { type: "button", onclick: showBoth }, "Zoom to both");
  return [
    h("h3", { class: "mono event-name" }, eventName(trace, event)),
    h(
      "div",
      { class: "columns" },
      facts(known.filter(Boolean)),
      part(title, pairs.length ? facts(pairs) : h("p", { class: "muted" }, "None were recorded.")),
    ),
    others.length > 0 &&
      part(
        h("div", { class: "controls" }, h("h3", {}, call >= 0 ? "Launched by" : "GPU work that it launched"), both),
        eventTable(trace, others, "Linked events", (other) => state.reveal(other)),
      ),
  ];
}

async function argumentsOf(trace, event) {
  const textOf = await loadArguments(trace, event);
  return Object.entries(JSON.parse(textOf(event)));
}

/** The counters that were collected for this very dispatch. */
function countersOf(trace, event) {
  const { owner } = trace.tracks[trace.track[event]];
  return trace.counters.flatMap(({ track, start, duration: lengths, values }) => {
    const at = firstFrom(start, trace.start[event]);
    const same = start[at] === trace.start[event] && lengths[at] === trace.duration[event];
    return same && trace.tracks[track].owner === owner ? [[trace.tracks[track].name, number(values[at], 7)]] : [];
  });
}

function eventsPanel(trace, state) {
  const keys = {
    name: [trace.nameOf, trace],
    category: [trace.category, trace],
    kind: [trace.kind, { names: trace.kinds }],
    track: [trace.track, { names: trace.tracks.map((track) => track.fullName) }],
  };
  const kinds = trace.kinds.filter((_, index) => trace.kind.includes(index));
  const asked = params();
  const chosen = {
    filter: asked.filter ?? "",
    kind: kinds.includes(asked.kind) ? asked.kind : "",
    group: Object.hasOwn(keys, asked.group) ? asked.group : "",
  };
  const holder = h("div");
  let turn = 0;

  async function draw() {
    const mine = ++turn;
    const query = await compileForEvents(trace, chosen.filter);
    if (mine !== turn) return;
    box.explain(query);
    const kind = trace.kinds.indexOf(chosen.kind);
    const wanted = (event) => (kind < 0 || trace.kind[event] === kind) && state.isShown(event);
    const events = eventsIn(trace, state.range, (event) => wanted(event) && (!query.test || query.test(event)));
    const reveal = (event) => state.reveal(event);
    if (!chosen.group) return fill(holder, eventTable(trace, events, "Events", reveal));
    const [column, naming] = keys[chosen.group];
    const rows = groups(trace, events, (event) => column[event]);
    const whole = rows.reduce((sum, row) => sum + row.total, 0);
    const title = chosen.group[0].toUpperCase() + chosen.group.slice(1);
    return fill(
      holder,
      groupTable(rows, "Groups", title, naming, whole, (row) => reveal(row.longest)),
    );
  }

  const change = (field) => (value) => {
    chosen[field] = value;
    remember({ [field]: value, "events.page": "", "groups.page": "" });
    draw();
  };
  const box = filterBox("Filter", chosen.filter, change("filter"));
  const controls = h(
    "div",
    { class: "controls" },
    box,
    select("Kind", [["", "all"], ...kinds], chosen.kind, change("kind")),
    select("Group by", [["", "nothing"], ...Object.keys(keys)], chosen.group, change("group")),
  );
  return async () => {
    await draw();
    return [controls, holder];
  };
}

function samplesPanel(trace, state) {
  let chosen = Number(params().counter);
  return () => {
    const shown = trace.counters.filter(({ track }) => state.shown[track]);
    if (!shown.length) return h("p", { class: "muted" }, "All counters are hidden.");
    const holder = h("div");
    const draw = (track) => {
      const counter = shown.find((one) => one.track === track) ?? shown[0];
      const places = eventsIn({ ...counter, length: counter.start.length }, state.range, () => true);
      const onSelect = (at) => {
        state.look([counter.start[at] - counter.duration[at], counter.start[at] + 2 * counter.duration[at]]);
        state.set({ jump: { track: counter.track } });
      };
      chosen = counter.track;
      fill(holder, sampleTable(trace, counter, places, onSelect));
    };
    draw(chosen);
    const names = shown.map(({ track }) => [track, trace.tracks[track].fullName]);
    const choose = (counter) => {
      remember({ counter, "samples.page": "" });
      draw(counter);
    };
    return [h("div", { class: "controls" }, select("Counter", names, chosen, choose)), holder];
  };
}
