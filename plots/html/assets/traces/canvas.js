// What the timeline and the minimap share: sharp canvases, colours, dragging, and times as text.

import { cssColor } from "../frame/theme.js";
import { firstFrom } from "./trace.js";

/** Clears a canvas to its size on the page, and gives a context that counts in CSS pixels. */
export function prepare(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    canvas.style.setProperty("height", `${height}px`);
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  Object.assign(context, { font: `11px ${cssColor("--sans")}`, textBaseline: "middle", imageSmoothingEnabled: false });
  return context;
}

export function palette() {
  const names = ["text", "muted", "surface", "raised", "border", "grid", "accent", "selected"];
  const series = Array.from({ length: 10 }, (_, place) => cssColor(`--c${place}`));
  const channels = series.map((hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16)));
  return { ...Object.fromEntries(names.map((name) => [name, cssColor(`--${name}`)])), series, channels };
}

/** A picture of cells, by their place in the palette and opacity. Stretching it beats a rectangle for each. */
export function pixelRows(colors, width, rows, placeOf, alphaOf) {
  const image = new ImageData(width, rows);
  for (let cell = 0; cell < width * rows; cell++) {
    const alpha = alphaOf(cell);
    if (!alpha) continue;
    const channels = colors.channels[placeOf(cell)];
    for (let channel = 0; channel < 3; channel++) image.data[4 * cell + channel] = channels[channel];
    image.data[4 * cell + 3] = 255 * alpha;
  }
  const canvas = new OffscreenCanvas(width, rows);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A counter's highest and lowest value under each pixel, NaN where it has none; and its mean over the time. */
export function levels(track, [from, to], width) {
  const { start, duration, values } = track.counter;
  const [highs, lows] = [0, 0].map(() => new Float64Array(width).fill(Number.NaN));
  const perNs = width / (to - from);
  let [sum, time] = [0, 0];
  for (let i = firstFrom(track.reach, from); i < start.length && start[i] <= to; i++) {
    const left = Math.max(from, start[i]);
    const right = Math.min(to, start[i] + duration[i]);
    if (right < left) continue;
    sum += values[i] * (right - left);
    time += right - left;
    const first = Math.min(width - 1, Math.floor((left - from) * perNs));
    for (let x = first; x === first || x < (right - from) * perNs; x++) {
      if (!(highs[x] >= values[i])) highs[x] = values[i];
      if (!(lows[x] <= values[i])) lows[x] = values[i];
    }
  }
  return { highs, lows, mean: sum / time };
}

/** `begin(x, y, event)` gives { move(x, y), click() }. A press that hardly moves is a click. */
export function onDrag(element, begin) {
  let drag = null;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    drag = { x: event.offsetX, y: event.offsetY, ...begin(event.offsetX, event.offsetY, event) };
  });
  element.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    if (!drag) return;
    drag.moved ||= Math.hypot(offsetX - drag.x, offsetY - drag.y) > 3;
    if (drag.moved) drag.move(offsetX, offsetY);
  });
  element.addEventListener("pointerup", () => drag && !drag.moved && drag.click());
  element.addEventListener("lostpointercapture", () => {
    drag = null;
  });
}

/** A function that has `draw` called before the next frame, once however often it is called itself. */
export function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}

/** A time on the ruler, with the digits that tell times `step` apart. `largest` chooses the unit. */
export function clock(ns, step = 1, largest = ns) {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(Math.max(1, largest)) / 3)));
  const digits = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(1, step))));
  return `${(ns / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power]}`;
}

export function spanText([from, to]) {
  return [from, to].map((time) => clock(time, (to - from) / 100, to)).join(" to ");
}
