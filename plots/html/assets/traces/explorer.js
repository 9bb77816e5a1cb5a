// The Timeline tab: topology, tools, minimap, timeline and details around one shared state.

import { fill, h } from "../frame/dom.js";
import { duration, integer, plural } from "../frame/format.js";
import { onTheme } from "../frame/theme.js";
import { card, facts, filterBox } from "../frame/widgets.js";
import { spanText } from "./canvas.js";
import { details } from "./details.js";
import { minimap } from "./minimap.js";
import { opening } from "./opening.js";
import { stateOf } from "./state.js";
import { timeline } from "./timeline.js";
import { topology } from "./topology.js";
import { eventsIn, firstFrom, loadTrace } from "./trace.js";

const HELP =
  "Wheel or W/S: zoom. Drag or A/D: pan. Wheel over the names: scroll. Shift-drag: select a range. Double-click: zoom to an event.";

const MORE_HELP = [
  ["0", "Show the whole trace"],
  [", and .", "Select the previous or next event on the track"],
  ["F", "Zoom to the selection"],
  ["Esc", "Clear the selection"],
  ["B, then 1 to 9", "Bookmark the view, and return to it"],
  ["Arrow keys", "Pan and scroll"],
  ["Search", "Words, or conditions on name, category, kind, track, arg, start and duration: gemm >10us, arg:0x7f59"],
  ["Overview strip", "Darker where events are denser or a counter is higher. Drag to frame a part"],
  ["Pale pixels", "Mostly idle. Where events share a pixel, the longest gives its colour"],
  ["Queues and streams", "GPU work appears twice: on its hardware queue, and on the stream that it was sent to"],
];

export async function render(root, data, params) {
  const trace = await loadTrace(data);
  const state = await stateOf(trace, params);
  const detach = state.attach();
  const views = [minimap(trace, state), timeline(trace, state), details(trace, state)];
  const tools = h("div", { class: "controls" }, searchTools(trace, state), zoomTools(trace, state));
  const help = [
    h("p", { class: "muted help" }, HELP),
    h("details", { class: "help" }, h("summary", {}, "More keys, and how to read the timeline"), facts(MORE_HELP)),
  ];
  const chart = card("", tools, views[0], views[1], chips(trace, state), help);
  fill(
    root,
    opening(trace.headline, trace.notes),
    h("div", { class: "explorer" }, topology(trace, state), chart, views[2]),
  );
  for (const view of views) await view.draw();
  if (state.event >= 0) state.set({ jump: { event: state.event } });
  const stopTheme = onTheme(() => state.set({ theme: true }));
  return () => {
    detach();
    stopTheme();
  };
}

function button(text, onclick, label) {
  return h("button", { type: "button", onclick, "aria-label": label, title: label }, text);
}

function searchTools(trace, state) {
  const count = h("span", { class: "muted", role: "status", "aria-label": "Matches" });
  let [found, hidden] = [[], []];
  const uncover = button("Show their tracks", () => state.uncover(hidden));
  const step = (by) => {
    if (!found.length) return;
    const from = state.event < 0 ? firstFrom(trace.start, state.view[0]) - 0.5 : state.event;
    const next = by > 0 ? firstFrom(found, from + 0.25) : firstFrom(found, from) - 1;
    state.reveal(found.at(next % found.length), { tab: "event" });
  };
  const box = filterBox("Search events", state.query, (query) => state.find(query));
  box.addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
  const only = h("input", { type: "checkbox", checked: state.only, onchange: () => state.set({ only: only.checked }) });
  const more = h(
    "span",
    { class: "controls" },
    h(
      "span",
      { class: "choices" },
      button("‹", () => step(-1), "Previous match"),
      button("›", () => step(1), "Next match"),
    ),
    count,
    uncover,
    h("label", { class: "field" }, only, "Only matches"),
  );
  const tell = () => {
    const at = firstFrom(found, state.event);
    const place = found[at] === state.event ? `${integer(at + 1)} of ` : "";
    const unseen = hidden.length ? `, and ${integer(hidden.length)} on hidden tracks` : "";
    count.textContent = place + plural(found.length, "match", "matches") + unseen;
  };
  const collect = () => {
    const all = state.matches ? eventsIn(trace, null, (event) => state.matches[event]) : [];
    [found, hidden] = [true, false].map((shown) => all.filter((event) => state.isShown(event) === shown));
    uncover.hidden = !hidden.length;
    more.hidden = !state.matches;
    box.explain(state.search);
    tell();
  };
  state.on(["matches", "shown"], collect);
  state.on(["event"], tell);
  state.on(["only"], () => {
    only.checked = state.only;
  });
  collect();
  return [box, more];
}

function zoomTools(trace, state) {
  return h(
    "span",
    { class: "choices to-right" },
    button("+", () => state.zoom(0.5), "Zoom in"),
    button("−", () => state.zoom(2), "Zoom out"),
    button("Whole trace", () => state.look(trace.extent)),
    trace.work[0] < trace.work[1] && button("GPU work", () => state.look(trace.work)),
    button("Bookmark", () => state.bookmark()),
  );
}

/** The selected range, the bookmarks, and a word on what is hidden. */
function chips(trace, state) {
  const holder = h("div", { class: "controls chips" });
  const chip = (text, onclick, removal, remove) =>
    h("span", { class: "chip" }, button(text, onclick), button("×", remove, removal));
  const draw = () => {
    const { range, marks } = state;
    const hidden = trace.tracks.filter((track) => !state.shown[track.index]);
    const streams = hidden.every((track) => track.kind === "stream");
    fill(
      holder,
      range &&
        chip(
          `Range: ${spanText(range)} (${duration(range[1] - range[0])})`,
          () => state.look(range),
          "Clear the range",
          () => state.set({ range: null }),
        ),
      marks.map((mark, place) =>
        chip(
          `${place + 1}: ${spanText(mark)}`,
          () => state.look(mark),
          `Remove bookmark ${place + 1}`,
          () => state.set({ marks: marks.toSpliced(place, 1) }),
        ),
      ),
      hidden.length > 0 &&
        button(`Show ${plural(hidden.length, streams ? "hidden stream" : "hidden track")}`, () =>
          state.show(hidden, true),
        ),
    );
    holder.hidden = !holder.children.length;
  };
  state.on(["range", "marks", "shown"], draw);
  draw();
  return holder;
}
