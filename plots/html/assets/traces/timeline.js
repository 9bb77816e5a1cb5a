// The timeline: one canvas that stays in place while a tall empty element scrolls behind it.

import { h } from "../frame/dom.js";
import { duration, number, plural } from "../frame/format.js";
import { hideTip, showTip } from "../frame/tooltip.js";
import { clock, oncePerFrame, onDrag, palette, prepare } from "./canvas.js";
import { box, holdsWork, laneTop, layOut, NAMES_PX, paintRow, paintRuler, RULER, ticks, xOf } from "./paint.js";
import { endOf, eventLabel, firstFrom, linked } from "./trace.js";

const ARROW_GAP_PX = 70;
const NEAR_PX = 3;
const UNCOUNTED = "Busy shares leave out the time before the first GPU work and after the last.";

export function timeline(trace, state) {
  const canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline" });
  const content = h("div", {}, canvas);
  const scroller = h("div", { class: "timeline", "data-scrolls": true }, content);
  const scene = { trace, state, left: NAMES_PX, width: 1 };
  const redraw = oncePerFrame(draw);
  const timeAt = (x) => state.view[0] + ((x - scene.left) / scene.width) * (state.view[1] - state.view[0]);
  const topOf = (row) => RULER + row.top - scroller.scrollTop;
  let [rows, rowOf, related, marked] = [[], new Map(), [], -1];

  function arrange() {
    const layout = layOut(scene);
    rows = layout.rows;
    rowOf = new Map(rows.filter((row) => row.track).map((row) => [row.track.index, row]));
    content.style.setProperty("height", `${RULER + layout.height}px`);
    scroller.style.setProperty("--content", `${RULER + layout.height + 2}px`);
  }

  function draw() {
    const [width, height] = [scroller.clientWidth, scroller.clientHeight];
    if (width < 100) return;
    const left = Math.min(NAMES_PX, Math.round(width / 2.5));
    if (left !== scene.left) {
      scene.left = left;
      arrange();
    }
    Object.assign(scene, { width: width - scene.left, colors: palette(), context: prepare(canvas, width, height) });
    const { context, colors } = scene;
    for (const time of ticks(scene).times) box(context, colors.grid, Math.round(xOf(scene, time)), 0, 1, height);
    if (rowOf.has(marked)) box(context, colors.selected, 0, topOf(rowOf.get(marked)), width, rowOf.get(marked).height);
    for (const row of rows)
      if (topOf(row) < height && topOf(row) + row.height > RULER) paintRow(scene, row, topOf(row));
    context.save();
    context.beginPath();
    context.rect(scene.left, 0, scene.width, height);
    context.clip();
    paintSelection(height);
    context.restore();
    paintRuler(scene);
    box(context, colors.border, scene.left - 1, 0, 1, height);
    canvas.dataset.view = state.view.map(Math.round).join(" ");
  }

  function paintSelection(height) {
    const { context, colors } = scene;
    if (state.range) {
      const [from, to] = state.range.map(onCanvas);
      context.globalAlpha = 0.15;
      box(context, colors.accent, from, 0, to - from, height);
      context.globalAlpha = 1;
      for (const x of [from, to]) box(context, colors.accent, x, 0, 1, height);
    }
    if (state.event < 0) return;
    Object.assign(context, { strokeStyle: colors.text, fillStyle: colors.text, lineWidth: 2 });
    const own = placesOf(state.event);
    for (const place of own) context.strokeRect(place.x, place.y, place.width, place.height);
    context.lineWidth = 1;
    // A graph launches hundreds of kernels: all are underlined, but only those some way apart get an arrow.
    let [underlined, pointed] = [-Infinity, -Infinity];
    for (const other of related) {
      if (onCanvas(endOf(trace, other)) < underlined + 1 && onCanvas(trace.start[other]) < pointed + ARROW_GAP_PX)
        continue;
      const places = placesOf(other);
      if (!places.length) continue;
      for (const { x, y, width, height } of places) context.fillRect(x, y + height - 1, width, 2);
      underlined = places[0].x + places[0].width;
      if (!own.length || places[0].x < pointed + ARROW_GAP_PX) continue;
      pointed = places[0].x;
      if (trace.call[other] < 0) paintArrow(context, places[0], own[0]);
      else paintArrow(context, own[0], places[0]);
    }
  }

  // Canvases lose precision, and paths take long, far outside their edges.
  function onCanvas(time) {
    return Math.min(Math.max(xOf(scene, time), -5000), 10000);
  }

  /** Where an event's bars are: on its own track, and on its stream's. */
  function placesOf(event) {
    const [x, end] = [trace.start[event], endOf(trace, event)].map(onCanvas);
    return [rowOf.get(trace.track[event]), rowOf.get(trace.stream[event])].filter(Boolean).map((row) => {
      const y = topOf(row) + laneTop(row, row.track.lane[firstFrom(row.track.events, event)]);
      return { x, y, width: Math.max(1, end - x), height: row.laneHeight - 1 };
    });
  }

  function rowAt(y) {
    return y < RULER ? undefined : rows.find((row) => y >= topOf(row) && y < topOf(row) + row.height);
  }

  /** The event under a point, or the nearest within a few pixels; -1 for none. */
  function eventAt(x, y) {
    const row = rowAt(y);
    if (!row?.track || row.track.counter || x < scene.left) return -1;
    const { events, lane, reach } = row.track;
    const wanted = Math.floor((y - topOf(row) - laneTop(row, 0)) / row.laneHeight);
    const [time, last] = [timeAt(x), timeAt(x + NEAR_PX)];
    let [best, nearest] = [-1, last - time];
    for (let at = firstFrom(reach, time - nearest); at < events.length && trace.start[events[at]] <= last; at++) {
      const event = events[at];
      if (lane[at] !== wanted || (state.only && state.matches?.[event] === 0)) continue;
      const distance = Math.max(0, trace.start[event] - time, time - endOf(trace, event));
      if (distance <= nearest) [best, nearest] = [event, distance];
    }
    return best;
  }

  function tipAt(x, y) {
    const [track, event] = [rowAt(y)?.track, eventAt(x, y)];
    if (event >= 0) {
      return `${eventLabel(trace, event)}\n${duration(trace.duration[event])} at ${clock(trace.start[event])}`;
    }
    if (track && x < scene.left) {
      return [track.fullName, plural(track.count, track.counter ? "sample" : "event"), rowAt(y).note].join("\n");
    }
    if (track && holdsWork(track) && (timeAt(x) < trace.work[0] || timeAt(x) > trace.work[1])) return UNCOUNTED;
    if (!track?.counter) return "";
    const { start, duration: lengths, values, unit } = track.counter;
    const at = firstFrom(start, timeAt(x + 1)) - 1;
    if (at < 0 || start[at] + lengths[at] < timeAt(x - NEAR_PX)) return "";
    return `${track.name}: ${number(values[at], 7)} ${unit}\nfrom ${clock(start[at])}`;
  }

  function jump() {
    const { event, track = [trace.track[event], trace.stream[event]].find((one) => rowOf.has(one)) } = state.jump;
    const row = rowOf.get(track);
    marked = event === undefined ? track : -1;
    if (!row) return;
    const y = event === undefined ? topOf(row) : placesOf(event)[0].y;
    if (y < RULER || y + 38 > scroller.clientHeight) scroller.scrollTop += y - RULER - scroller.clientHeight / 3;
  }

  function step(by) {
    const { events } = trace.tracks[trace.track[state.event]] ?? rows.find((row) => row.track?.lanes)?.track ?? {};
    const next = events?.[state.event < 0 ? 0 : firstFrom(events, state.event) + by];
    if (next !== undefined) state.reveal(next, { tab: "event" });
  }

  function focus() {
    if (state.event >= 0) state.look(state.around([state.event]));
    else state.look(state.range ?? trace.extent);
  }

  const panBy = (share) => () => state.pan((state.view[1] - state.view[0]) * share);
  const scrollBy = (px) => () => scroller.scrollBy(0, px);
  const keys = [
    [["w", "+", "="], () => state.zoom(1 / 1.5)],
    [["s", "-"], () => state.zoom(1.5)],
    [["a", "arrowleft"], panBy(-0.15)],
    [["d", "arrowright"], panBy(0.15)],
    [["arrowup"], scrollBy(-40)],
    [["arrowdown"], scrollBy(40)],
    [[","], () => step(-1)],
    [["."], () => step(1)],
    [["f"], focus],
    [["0"], () => state.look(trace.extent)],
    [["b"], () => state.bookmark()],
    [[..."123456789"], (key) => state.marks[key - 1] && state.look(state.marks[key - 1])],
    [["escape"], () => state.set({ event: -1, range: null })],
  ];
  canvas.addEventListener("keydown", (event) => {
    const action = keys.find(([names]) => names.includes(event.key.toLowerCase()))?.[1];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event.key);
  });
  const onWheel = (event) => {
    if (event.offsetX < scene.left) return;
    event.preventDefault();
    hideTip();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) state.pan(timeAt(across || down) - timeAt(0));
    else state.zoom(Math.exp(down / 300), timeAt(event.offsetX));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("dblclick", (event) => eventAt(event.offsetX, event.offsetY) >= 0 && focus());
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("pointermove", (event) => {
    const text = event.buttons ? "" : tipAt(event.offsetX, event.offsetY);
    if (text) showTip(text, event.clientX, event.clientY);
    else hideTip();
  });
  onDrag(canvas, (x, y, { shiftKey }) => {
    const [grabbed, scrolled] = [timeAt(x), scroller.scrollTop];
    const inView = (time) => Math.round(Math.min(Math.max(time, state.view[0]), state.view[1]));
    const select = (toX) => {
      const [from, to] = [grabbed, timeAt(toX)].map(inView).sort((a, b) => a - b);
      state.set({ range: from < to ? [from, to] : null });
    };
    const pan = (toX, toY) => {
      scroller.scrollTop = scrolled + y - toY;
      state.pan(grabbed - timeAt(toX));
    };
    const click = () => {
      const event = eventAt(x, y);
      state.set(y < RULER ? { range: null } : event < 0 ? { event } : { event, tab: "event" });
    };
    return { move: shiftKey || y < RULER ? select : pan, click };
  });

  const relate = () => {
    related = state.event < 0 ? [] : linked(trace, state.event);
  };
  state.on(["shown"], arrange);
  state.on(["event"], relate);
  state.on(["jump"], jump);
  state.on(["view", "range", "marks", "event", "matches", "only", "shown", "jump", "theme"], redraw);
  scroller.addEventListener("scroll", redraw);
  new ResizeObserver(redraw).observe(scroller);
  arrange();
  relate();
  return Object.assign(scroller, { draw });
}

function paintArrow(context, from, to) {
  const [x0, y0, x1, y1] = [from.x + Math.min(from.width, 6), from.y + from.height / 2, to.x, to.y + to.height / 2];
  context.beginPath();
  context.moveTo(x0, y0);
  context.bezierCurveTo(x0 + 30, y0, x1 - 30, y1, x1, y1);
  context.stroke();
  context.fill(new Path2D(`M${x1},${y1}l-7,-4v8z`));
}
