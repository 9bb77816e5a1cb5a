// Numbers as text, the same in every locale. What does not exist is a dash, never zero.

export const MISSING = "–";
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** 1234567 as "1,234,567". */
export function integer(value) {
  return Number.isFinite(value) ? grouped.format(value) : MISSING;
}

/** With that many significant digits, but all digits before the point. */
export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return MISSING;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-5)) return value.toExponential(digits - 1);
  return size >= Math.max(1000, 10 ** (digits - 1)) ? integer(value) : String(Number(value.toPrecision(digits)));
}

/** 12.34 as "12.3%", or as "+12.3%" when signed. */
export function percent(value, signed = false) {
  if (!Number.isFinite(value)) return MISSING;
  const text = Math.abs(value).toFixed(1);
  return `${value < 0 && text !== "0.0" ? "-" : signed ? "+" : ""}${text}%`;
}

/** Nanoseconds in the unit that suits them: "1.25 ms". */
export function duration(ns, digits = 4) {
  return scaled(ns, 1000, ["ns", "µs", "ms", "s"], digits);
}

/** 2048 as "2 KiB". */
export function bytes(count) {
  return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"], 4);
}

/** "1 test", "2 tests". */
export function plural(count, one, many = `${one}s`) {
  return `${integer(count)} ${count === 1 ? one : many}`;
}

function scaled(value, step, units, digits) {
  if (!Number.isFinite(value)) return MISSING;
  const above = units.findLastIndex((_, place) => Math.abs(value) >= step ** place);
  const power = Math.max(0, above);
  return `${number(value / step ** power, digits)} ${units[power]}`;
}
