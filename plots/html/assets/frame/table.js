// A table of any length: only one page of its rows is ever in the document.

import { csv } from "./csv.js";
import { fill, h, onWidth } from "./dom.js";
import { compile, listSubject, titleOf } from "./filter.js";
import { integer, MISSING, number, plural } from "./format.js";
import { params, remember } from "./route.js";
import { download, filterBox } from "./widgets.js";

const FILTER_FROM_ROWS = 9;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * Gives an element. Options:
 *   columns    { key, title, value?(row), format?(value, row), sortValue?(row), numeric?, class?, help?, group?,
 *                unit?, main?, shortTitle?, alias?(row), csvTitle?, sortable? }. The value, by default row[key], is sorted,
 *              filtered and exported, and `unit` is its unit; `format` gives the text or elements shown. A filter also
 *              finds the `alias`, and applies a condition without a name to the `main` column.
 *              Neighbours of one `group` share a heading above theirs.
 *              Classes: "name" wraps long text, "mono" is for code.
 *   rows       of any type
 *   label      for screen readers, and the name of the CSV file
 *   id         the address holds filter, order and page as `id.q`, `id.sort` and `id.page`; by default from the label
 *   sort       the first order: a key, or "-key" for descending; by default that of `rows`
 *   onSelect   (row), on a click or Enter; `selected(row)` tells which is marked at first
 *   controls   further elements beside the filter
 *   filter, exportable   false to leave these out; by default short tables have no filter
 *   stackBelowPx   rows whose columns do not fit become blocks; in a window this wide, they scroll sideways instead
 *   pageSize, empty (the text for no rows), rowClass(row)
 */
export function table(options) {
  const { columns, rows, label, id = slug(label), pageSize = 100, stackBelowPx = Infinity } = options;
  const saved = (name) => params()[`${id}.${name}`];
  const state = { q: saved("q") ?? "", sort: saved("sort") ?? options.sort ?? "", page: 1 };
  const headings = columns.map((column) => heading(column, () => change({ sort: nextSort(column), page: 1 })));
  const body = h("tbody", { onkeydown: moveFocus });
  const footer = h("div", { class: "table-footer" });
  const count = h("span", { class: "muted", role: "status" });
  const turner = (text, step) => h("button", { type: "button", onclick: () => turn(step) }, text);
  const [previous, next] = [turner("Previous", -1), turner("Next", 1)];
  const cue = h("p", { class: "muted table-cue", hidden: true }, "Scroll sideways for more columns →");
  const subject = subjectOf(rows, columns);
  let chosen = options.selected ? rows.find(options.selected) : undefined;
  let matching = [];

  function nextSort({ key, numeric }) {
    const [first, second] = numeric ? [`-${key}`, key] : [key, `-${key}`];
    if (state.sort === first) return second;
    return state.sort === second && !options.sort ? "" : first;
  }

  function change(changes) {
    Object.assign(state, changes);
    const sort = state.sort === options.sort ? "" : state.sort;
    // Without a page in the address, that of the selected row is shown.
    const page = state.page > 1 || (options.selected && rows.length > pageSize) ? state.page : "";
    remember({ [`${id}.q`]: state.q, [`${id}.sort`]: sort, [`${id}.page`]: page });
    if ("q" in changes || "sort" in changes) arrange();
    draw();
  }

  function turn(step) {
    change({ page: state.page + step });
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  }

  function arrange() {
    const query = compile(filter ? state.q : "", subject);
    if (filter) filter.explain(query);
    matching = ordered(query.test ? rows.filter(query.test) : rows, columns, state.sort);
  }

  function drawRow(row) {
    const cells = columns.map((column) =>
      h("td", { class: classOf(column), "data-title": titleOf(column) }, shown(column, row)),
    );
    const line = h("tr", { class: options.rowClass?.(row) }, cells);
    if (!options.onSelect) return line;
    const choose = () => {
      chosen = row;
      for (const other of body.rows) other.setAttribute("aria-current", other === line);
      options.onSelect(row);
    };
    line.tabIndex = -1;
    line.setAttribute("aria-current", row === chosen);
    line.addEventListener("click", (event) => event.target.closest("a, button, input") || choose());
    line.addEventListener("keydown", (event) => {
      if (event.target !== line || !["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      choose();
    });
    return line;
  }

  function draw() {
    const pages = Math.max(1, Math.ceil(matching.length / pageSize));
    state.page = Math.min(Math.max(1, state.page), pages);
    const start = (state.page - 1) * pageSize;
    const visible = matching.slice(start, start + pageSize);
    const nothing = rows.length ? "No row matches the filter." : (options.empty ?? "Nothing to show.");
    fill(body, visible.map(drawRow));
    if (!visible.length) body.append(h("tr", {}, h("td", { class: "muted", colspan: columns.length }, nothing)));
    // One stop for the Tab key; the arrow keys go on from there.
    const stop = body.querySelector('[aria-current="true"]') ?? body.querySelector("[tabindex], a[href]");
    for (const other of body.querySelectorAll("a[href]")) other.tabIndex = -1;
    if (stop) stop.tabIndex = 0;
    columns.forEach(({ key }, place) => {
      const order = state.sort === key ? "ascending" : state.sort === `-${key}` ? "descending" : "none";
      headings[place].setAttribute("aria-sort", order);
    });
    const range = pages > 1 ? `${integer(start + 1)}–${integer(start + visible.length)} of ` : "";
    const total = matching.length < rows.length ? `, filtered from ${integer(rows.length)}` : "";
    count.textContent = `${range}${plural(matching.length, "row")}${total}`;
    previous.hidden = next.hidden = pages === 1;
    previous.disabled = state.page === 1;
    next.disabled = state.page === pages;
    fit();
  }

  function fit() {
    scroller.classList.remove("stacked");
    const overflows = () => scroller.scrollWidth > scroller.clientWidth;
    scroller.classList.toggle("stacked", innerWidth < stackBelowPx && overflows());
    cue.hidden = !overflows();
  }

  function exportRows() {
    const titles = columns.map((column) => titleOf({ ...column, title: column.csvTitle ?? withUnit(column) }));
    const values = matching.map((row) => columns.map((column) => valueIn(column, row)));
    download(`${slug(label)}.csv`, csv([titles, ...values]), "text/csv");
  }

  const filterable = options.filter ?? (rows.length >= FILTER_FROM_ROWS || state.q !== "");
  const filter = filterable && filterBox("Filter", state.q, (q) => change({ q, page: 1 }));
  const exporter = options.exportable !== false && h("button", { type: "button", onclick: exportRows }, "Export CSV");
  const head = h("thead", {}, groupRow(columns), h("tr", {}, headings));
  const scroller = h(
    "div",
    { class: "table-scroll", "data-scrolls": true },
    h("table", { "aria-label": label }, head, body),
  );
  const element = h(
    "div",
    { class: "table" },
    filter || options.controls ? h("div", { class: "controls" }, filter, options.controls) : null,
    cue,
    scroller,
    exporter || filter || rows.length > pageSize ? fill(footer, count, previous, next, exporter) : null,
  );
  onWidth(element, fit);
  arrange();
  state.page = Number.parseInt(saved("page"), 10) || Math.floor(matching.indexOf(chosen) / pageSize) + 1;
  draw();
  return element;
}

function valueIn(column, row) {
  return column.value ? column.value(row) : row[column.key];
}

function shown(column, row) {
  const value = valueIn(column, row);
  if (column.format) return column.format(value, row);
  if (typeof value === "number") return column.numeric ? number(value) : String(value);
  return value ?? MISSING;
}

function slug(label) {
  return label.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
}

function withUnit({ title, unit }) {
  return !unit || title === unit || title.endsWith(")") ? title : `${title} (${unit})`;
}

function classOf(column) {
  return [column.numeric && "numeric", column.class].filter(Boolean).join(" ") || null;
}

function heading(column, onclick) {
  const content = column.sortable === false ? column.title : h("button", { type: "button", onclick }, column.title);
  return h("th", { scope: "col", class: classOf(column), title: column.help, "data-group": column.group }, content);
}

function groupRow(columns) {
  if (!columns.some((column) => column.group)) return null;
  const runs = [];
  for (const { group = "" } of columns) {
    if (runs.at(-1)?.group === group) runs.at(-1).span++;
    else runs.push({ group, span: 1 });
  }
  const cell = ({ group, span }) => h(group ? "th" : "td", { colspan: span, scope: group ? "colgroup" : null }, group);
  return h("tr", { class: "groups" }, runs.map(cell));
}

function subjectOf(rows, columns) {
  const worded = columns.filter((column) => !column.numeric);
  const textsOf = (row) => worded.flatMap((column) => [valueIn(column, row), column.alias?.(row)]);
  const valued = columns.map((column) => ({ ...column, value: (row) => valueIn(column, row) }));
  return listSubject(rows, textsOf, valued);
}

function ordered(rows, columns, sort) {
  const column = columns.find(({ key }) => sort === key || sort === `-${key}`);
  if (!column) return rows;
  const sign = sort === column.key ? 1 : -1;
  const keyed = rows.map((row) => [column.sortValue ? column.sortValue(row) : valueIn(column, row), row]);
  const exists = ([key]) => key !== null && key !== undefined && !Number.isNaN(key);
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  const present = keyed.filter(exists).sort(([a], [b]) => sign * compare(a, b));
  // What is missing comes last in either direction.
  return [...present, ...keyed.filter((pair) => !exists(pair))].map(([, row]) => row);
}

/** Arrow keys, Home and End move between the rows that can be chosen, and between the links in the cells. */
function moveFocus(event) {
  const line = event.target.closest("tr");
  const lines = [...event.currentTarget.rows];
  const place = lines.indexOf(line);
  const column = event.target.closest("td")?.cellIndex;
  const inColumn = (other) => (column === undefined ? other : other.cells[column]?.querySelector("a[href]"));
  const inRow = [...(line.hasAttribute("tabindex") ? [line] : []), ...line.querySelectorAll("a[href]")];
  const at = inRow.indexOf(event.target);
  if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
  const target = {
    ArrowDown: () => lines.slice(place + 1).map(inColumn),
    ArrowUp: () => lines.slice(0, place).reverse().map(inColumn),
    Home: () => lines.map(inColumn),
    End: () => lines.reverse().map(inColumn),
    ArrowRight: () => [inRow[at + 1]],
    ArrowLeft: () => [inRow[at - 1]],
  }
    [event.key]?.()
    .find(Boolean);
  if (!target) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  target.tabIndex = 0;
  target.focus();
}
