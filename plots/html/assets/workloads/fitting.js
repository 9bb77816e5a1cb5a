// The frame's table, which in these views never cuts a column off.

import { table as plainTable } from "../frame/table.js";

const WIDE_PX = 1000;

/** With `mayScroll`, a wide screen keeps the columns side by side: for those that a reader has added. */
export function table(options) {
  return plainTable({ ...options, stackBelowPx: options.mayScroll ? WIDE_PX : Infinity });
}
