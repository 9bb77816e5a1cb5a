// The whole trace in small: event density and counter level for each shown track, and the part that is in view.

import { h } from "../frame/dom.js";
import { plural } from "../frame/format.js";
import { hideTip, showTip } from "../frame/tooltip.js";
import { clock, levels, oncePerFrame, onDrag, palette, pixelRows, prepare } from "./canvas.js";
import { box } from "./paint.js";

const HISTOGRAM = 18;
const MOST_HEIGHT = 56;

export function minimap(trace, state) {
  const canvas = h("canvas", { class: "minimap", role: "img", "aria-label": "Minimap" });
  const [first, last] = trace.extent;
  const redraw = oncePerFrame(draw);
  const timeAt = (x) => first + (x / canvas.clientWidth) * (last - first);
  const xOf = (time) => ((time - first) / (last - first)) * canvas.clientWidth;
  let map = null;

  function draw() {
    const width = canvas.clientWidth;
    if (!width) return;
    const colors = palette();
    if (map?.width !== width) map = survey(trace, state, colors, width);
    const height = HISTOGRAM + map.height;
    const context = prepare(canvas, width, height);
    const most = Math.max(...map.counts);
    for (const [x, count] of map.counts.entries()) {
      if (count) box(context, colors.muted, x, HISTOGRAM - 1, 1, -Math.max(1, ((HISTOGRAM - 3) * count) / most));
    }
    context.drawImage(map.pixels, 0, HISTOGRAM, width, map.height);
    const pitch = map.height / map.tracks.length;
    for (let y = HISTOGRAM; pitch >= 3 && y < height; y += pitch) box(context, colors.surface, 0, y, width, 1);
    const [from, to] = state.view.map(xOf);
    context.globalAlpha = 0.55;
    box(context, colors.raised, 0, 0, from, height);
    box(context, colors.raised, to, 0, width - to, height);
    context.globalAlpha = 1;
    if (state.range) box(context, colors.accent, xOf(state.range[0]), 0, xOf(state.range[1]) - xOf(state.range[0]), 3);
    for (const [time] of state.marks) box(context, colors.accent, xOf(time), 0, 3, 8);
    Object.assign(context, { strokeStyle: colors.accent, lineWidth: 2 });
    context.strokeRect(from, 1, Math.max(1, to - from), height - 2);
  }

  const trackAt = (y) => map?.tracks[Math.floor(((y - HISTOGRAM) / map.height) * map.tracks.length)];
  onDrag(canvas, (x, y) => {
    const [from, to] = state.view;
    const whole = to - from >= last - first;
    const grip = timeAt(x) >= from && timeAt(x) <= to ? timeAt(x) - from : (to - from) / 2;
    const slide = (toX) => state.pan(timeAt(toX) - grip - state.view[0]);
    const frame = (toX) => state.look([timeAt(Math.min(x, toX)), timeAt(Math.max(x, toX))]);
    const click = () => {
      const half = (to - from) / (whole ? 20 : 2);
      state.look([timeAt(x) - half, timeAt(x) + half]);
      if (trackAt(y)) state.set({ jump: { track: trackAt(y).index } });
    };
    return { move: whole ? frame : slide, click };
  });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("pointermove", ({ offsetX, offsetY, clientX, clientY }) => {
    const what = trackAt(offsetY)?.fullName ?? plural(map?.counts[Math.floor(offsetX)], "event starts", "events start");
    showTip(`${what}\nat ${clock(timeAt(offsetX), timeAt(1) - first, last)}`, clientX, clientY);
  });
  state.on(["shown", "theme"], () => {
    map = null;
  });
  state.on(["view", "range", "marks", "shown", "theme"], redraw);
  new ResizeObserver(redraw).observe(canvas);
  return Object.assign(canvas, { draw });
}

/** Where there are more tracks than rows of pixels, neighbours share a row. */
function survey(trace, state, colors, width) {
  const tracks = trace.tracks.filter((track) => state.shown[track.index]);
  const rows = Math.max(1, Math.min(tracks.length, MOST_HEIGHT));
  const [first, last] = trace.extent;
  const xOf = (time) => Math.min(width - 1, Math.max(0, Math.floor(((time - first) / (last - first)) * width)));
  const [strengths, places] = [new Float32Array(rows * width), new Uint8Array(rows * width)];
  tracks.forEach((track, place) => {
    const offset = Math.floor((place * rows) / tracks.length) * width;
    const shares = track.counter ? counterShares(trace, track, width) : densities(trace, track, width, xOf);
    for (let x = 0; x < width; x++) {
      const strength = 0.2 + 0.8 * shares[x];
      if (!(strength > strengths[offset + x])) continue;
      strengths[offset + x] = strength;
      places[offset + x] = track.counter ? 2 : trace.owners[track.owner].kind === "process" ? 0 : 1;
    }
  });
  const counts = new Int32Array(width);
  for (let event = 0; event < trace.length; event++) if (state.isShown(event)) counts[xOf(trace.start[event])]++;
  const pixels = pixelRows(
    colors,
    width,
    rows,
    (cell) => places[cell],
    (cell) => strengths[cell],
  );
  return { width, tracks, counts, pixels, height: rows * Math.min(10, Math.floor(MOST_HEIGHT / rows)) };
}

function counterShares(trace, track, width) {
  return levels(track, trace.extent, width).highs.map((value) => (value - track.low) / (track.high - track.low || 1));
}

/** The events under each pixel, as a share of the most on a log scale; NaN where there are none. */
function densities({ start, duration }, { events }, width, xOf) {
  const counts = new Float64Array(width + 1);
  for (let at = 0; at < events.length; at++) {
    counts[xOf(start[events[at]])]++;
    counts[xOf(start[events[at]] + duration[events[at]]) + 1]--;
  }
  for (let x = 1; x < width; x++) counts[x] += counts[x - 1];
  const most = Math.log1p(Math.max(...counts));
  return counts.map((count) => (count > 0 ? Math.log1p(count) / most : Number.NaN));
}
