// Draws the rows of the timeline. `scene` is { context, colors, trace, state, left, width }: the chart starts at `left`.

import { roundStep, scale } from "../frame/charts.js";
import { duration, number, percent } from "../frame/format.js";
import { clock, levels, pixelRows } from "./canvas.js";
import { firstFrom, isWork, MOST_LANES, workingPart } from "./trace.js";

export const RULER = 24;
export const NAMES_PX = 190;
const TWO_LINES = 38;
const PAD = 3;
const DIMMED = 0.14;
// Narrower events are blended into pixels.
const BAR_FROM_PX = 3;
const TICK_GAP_PX = 130;

/** The rows of the shown tracks, each owner's under a heading. `top` counts from below the ruler. */
export function layOut({ trace, state, left }) {
  const rows = [];
  let top = 0;
  const add = (row) => {
    rows.push({ ...row, top });
    top += row.height;
  };
  for (const track of trace.tracks.filter((one) => state.shown[one.index])) {
    if (rows.at(-1)?.track.owner !== track.owner) add({ owner: trace.owners[track.owner], height: 19 });
    const laneHeight = track.lanes > 8 ? 15 : 17;
    // Where a note has no room beside the name, it needs a line of its own.
    const least = track.counter || (holdsWork(track) && left < NAMES_PX) ? TWO_LINES : 0;
    add({ track, laneHeight, height: Math.max(least, track.lanes * laneHeight + 2 * PAD) });
  }
  return { rows, height: top };
}

export function xOf({ state, left, width }, ns) {
  return left + ((ns - state.view[0]) / (state.view[1] - state.view[0])) * width;
}

export function laneTop(row, lane) {
  return PAD + lane * row.laneHeight;
}

/** Rounding makes a step up to 2.5 times as long, so there is always a tick, and never more than fit. */
export function ticks({ state, width }) {
  const step = Math.max(1, roundStep((state.view[1] - state.view[0]) / Math.max(2.5, width / TICK_GAP_PX)));
  const first = Math.ceil(state.view[0] / step);
  const length = Math.floor(state.view[1] / step) - first + 1;
  return { step, times: Array.from({ length }, (_, place) => (first + place) * step) };
}

export function paintRuler(scene) {
  const { context, colors, state, left, width } = scene;
  box(context, colors.surface, 0, 0, left + width, RULER);
  box(context, colors.border, 0, RULER - 1, left + width, 1);
  const length = duration(state.view[1] - state.view[0]);
  write(context, colors.muted, left < NAMES_PX ? length : `${length} in view`, 6, RULER / 2, left - 8);
  const { step, times } = ticks(scene);
  let free = left;
  for (const time of times) {
    const [x, text] = [Math.round(xOf(scene, time)), clock(time, step, state.view[1])];
    const room = context.measureText(text).width + 8;
    if (x >= free) box(context, colors.border, x, 4, 1, RULER - 4);
    // A label stands after its tick. Only where the ruler would have none does it stand before.
    const from = x + room > left + width && free === left ? x - room : x;
    if (from < free || from + room > left + width) continue;
    write(context, colors.text, text, from + 4, RULER / 2);
    free = from + room;
  }
  state.marks.forEach(([from], place) => {
    const x = xOf(scene, from);
    if (x < left - 1 || x > left + width) return;
    box(context, colors.accent, x, 0, 15, 12);
    write(context, colors.surface, String(place + 1), x + 2, 7);
  });
}

export function paintRow(scene, row, y) {
  const { context, colors, left, width } = scene;
  if (row.owner) {
    box(context, colors.raised, 0, y, left + width, row.height);
    write(context, colors.text, withinRoom(context, row.owner.fullName, left + width - 12), 6, y + 10);
    const after = 16 + context.measureText(row.owner.fullName).width;
    write(context, colors.muted, row.owner.about, after, y + 10, left + width - after);
    return;
  }
  const { track } = row;
  if (holdsWork(track)) paintUncounted(scene, row, y);
  const note = track.counter ? paintCounter(scene, row, y) : paintEvents(scene, row, y);
  // For the tooltip, since a long note is cut.
  row.note = note;
  const beside = note && row.height < 36 ? context.measureText(note).width + 8 : 0;
  // The name of a tall track stays in sight.
  const middle = Math.min(Math.max(y, RULER), y + row.height - (note && !beside ? 36 : 23)) + 12;
  write(context, colors.text, withinRoom(context, track.name, left - 18 - beside), 14, middle);
  if (beside) write(context, colors.muted, note, left - beside + 2, middle);
  else write(context, colors.muted, note, 14, middle + 14, left - 18);
  box(context, colors.grid, 0, y + row.height - 1, left + width, 1);
}

/** Visits each event in view once, so that none is missed however many share a pixel. Gives the label's note. */
function paintEvents(scene, row, y) {
  const { context, colors, trace, state, left, width } = scene;
  const { start, duration: lengths, nameOf } = trace;
  const { events, lane, lanes, reach } = row.track;
  const { matches, only } = state;
  const [from, to] = state.view;
  const perNs = width / (to - from);
  const [cover, weights] = [0, 0].map(() => new Float32Array(lanes * width));
  const winners = new Int32Array(lanes * width);
  const drawnTo = new Float64Array(lanes).fill(-1);
  const working = workingPart(trace, state.view);
  let [busy, busyTo] = [0, working[0]];
  for (let at = firstFrom(reach, from); at < events.length && start[events[at]] <= to; at++) {
    const event = events[at];
    const reached = Math.min(working[1], start[event] + lengths[event]);
    if (reached > busyTo && isWork(trace, event)) {
      busy += Math.max(0, reached - Math.max(busyTo, start[event]));
      busyTo = reached;
    }
    const x = (start[event] - from) * perNs;
    const length = lengths[event] * perNs;
    const dimmed = matches !== null && !matches[event];
    if (x + length < 0 || (dimmed && only)) continue;
    if (length >= BAR_FROM_PX) {
      const [begin, end] = [Math.max(0, x), Math.min(width, x + length)];
      // Only in the last lane can events cover each other.
      if (lane[at] === MOST_LANES - 1 && end < drawnTo[lane[at]] + 1) continue;
      drawnTo[lane[at]] = end;
      paintBar(scene, event, left + begin, y + laneTop(row, lane[at]), end - begin, row.laneHeight - 1, dimmed);
      continue;
    }
    // The longest event colours its pixel, but a match wins over all others.
    const weight = length + (dimmed ? 1 : 10);
    const begin = Math.min(width - 1, Math.max(0, Math.floor(x)));
    for (let px = begin; px === begin || (px < x + length && px < width); px++) {
      const cell = lane[at] * width + px;
      cover[cell] += Math.min(px + 1, x + length) - Math.max(px, x);
      if (weight > weights[cell]) {
        weights[cell] = weight;
        winners[cell] = event;
      }
    }
  }
  // Pale where the pixel's time is mostly idle.
  const alphaOf = (cell) =>
    weights[cell] && (weights[cell] < 10 ? DIMMED : matches ? 1 : 0.4 + 0.6 * Math.min(1, cover[cell]));
  const pixels = pixelRows(colors, width, lanes, (cell) => trace.colors[nameOf[winners[cell]]], alphaOf);
  for (let one = 0; one < lanes; one++) {
    context.drawImage(pixels, 0, one, width, 1, left, y + laneTop(row, one), width, row.laneHeight - 1);
  }
  if (lanes === MOST_LANES) return "the last lane holds all deeper";
  if (!holdsWork(row.track) || working[0] === working[1]) return "";
  return `${percent((100 * busy) / (working[1] - working[0]))} busy`;
}

export function holdsWork(track) {
  return ["queue", "stream", "copies"].includes(track.kind);
}

/** Shades the time before the first GPU work and after the last, which busy shares leave out. */
function paintUncounted(scene, row, y) {
  const { context, colors, trace, left, width } = scene;
  const [from, to] = trace.work.map((time) => Math.min(Math.max(xOf(scene, time), left), left + width));
  context.globalAlpha = DIMMED;
  box(context, colors.muted, left, y, from - left, row.height);
  box(context, colors.muted, to, y, left + width - to, row.height);
  context.globalAlpha = 1;
}

function paintBar({ context, colors, trace }, event, x, y, width, height, dimmed) {
  const name = trace.nameOf[event];
  context.globalAlpha = dimmed ? DIMMED : 1;
  box(context, colors.series[trace.colors[name]], x, y, Math.max(1, width - 0.5), height);
  context.globalAlpha = 1;
  if (width < 28) return;
  write(context, dimmed ? colors.muted : colors.surface, trace.labels[name], x + 3, y + height / 2, width - 6);
}

function paintCounter({ context, colors, state, left, width }, { track, height }, y) {
  const { highs, lows, mean } = levels(track, state.view, width);
  const yOf = scale([track.low, track.high || (track.low ? 0 : 1)], [y + height - PAD, y + PAD]);
  const [area, line] = [new Path2D(), new Path2D()];
  let [least, most] = [Infinity, -Infinity];
  for (let x = 0, next = 1; x < width; x = next++) {
    if (Number.isNaN(highs[x])) continue;
    while (highs[next] === highs[x] && lows[next] === lows[x]) next++;
    [least, most] = [Math.min(least, lows[x]), Math.max(most, highs[x])];
    area.rect(left + x, yOf(highs[x]), next - x, yOf(0) - yOf(highs[x]));
    line.rect(left + x, yOf(highs[x]) - 0.5, next - x, yOf(lows[x]) - yOf(highs[x]) + 1.5);
  }
  context.fillStyle = colors.series[2];
  context.globalAlpha = 0.3;
  context.fill(area);
  context.globalAlpha = 1;
  context.fill(line);
  if (least > most) return "no samples in view";
  const span = least === most ? number(most, 3) : `${number(least, 3)}–${number(most, 3)}`;
  return `${span} ${track.counter.unit}`.trim() + (least < most ? `, mean ${number(mean, 3)}` : "");
}

export function box(context, color, x, y, width, height) {
  context.fillStyle = color;
  context.fillRect(x, y, width, height);
}

/** Without its middle where it is too long, since the names of tracks differ at either end. */
function withinRoom(context, text, room) {
  let shown = text;
  for (let kept = Math.min(text.length >> 1, 30); kept > 0 && context.measureText(shown).width > room; kept--) {
    shown = `${text.slice(0, kept)}…${text.slice(-kept)}`;
  }
  return shown;
}

/** Text, cut to `room` pixels. */
export function write(context, color, text, x, y, room = 4000) {
  let shown = text.slice(0, Math.max(0, room / 4));
  for (let wide = context.measureText(shown).width; wide > room && shown; wide = context.measureText(shown).width) {
    shown = shown.slice(0, Math.max(0, Math.min(shown.length - 1, (shown.length * room) / wide)));
  }
  context.fillStyle = color;
  context.fillText(shown.length < text.length ? `${shown.slice(0, -2)}…` : text, x, y);
}
