// The frame's table, with each row as a list of titles and values where columns would be cut off.

import { table as plainTable } from "../frame/table.js";

const WIDE_PX = 1000;

/** With `mayScroll`, a wide screen keeps the columns side by side: for those that a reader has added. */
export function table(options) {
  const element = plainTable(options);
  const holder = element.querySelector(".table-scroll");
  const titles = options.columns.map(({ group, title }) => (group ? `${group} ${title}` : title));
  const fit = () => {
    for (const line of holder.querySelectorAll("tbody tr")) {
      for (const cell of [...line.cells].slice(1)) cell.dataset.title = titles[cell.cellIndex];
    }
    holder.classList.remove("gpu-listed");
    const scrolls = options.mayScroll && innerWidth >= WIDE_PX;
    holder.classList.toggle("gpu-listed", holder.scrollWidth > holder.clientWidth && !scrolls);
  };
  let width = 0;
  const resized = () => {
    if (element.clientWidth !== width) fit();
    width = element.clientWidth;
  };
  queueMicrotask(resized);
  new ResizeObserver(() => requestAnimationFrame(resized)).observe(element);
  new MutationObserver(fit).observe(holder.querySelector("tbody"), { childList: true });
  return element;
}
