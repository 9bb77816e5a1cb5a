// Small pieces that every view needs.

import { h } from "./dom.js";
import { MISSING } from "./format.js";
import { params, remember } from "./route.js";

const FILTER_HELP =
  'Words, a "phrase", -word to exclude, or a condition such as total > 1.5 ms. Join them with and, or, not';

/** A titled box. Several in h("div", { class: "columns" }) stand side by side where there is room. */
export function card(title, ...children) {
  return h("section", { class: "card" }, title ? h("h2", {}, title) : null, children);
}

/** Names and their values, from [name, value] pairs. */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value ?? MISSING)]);
  return h("dl", { class: "facts" }, rows);
}

/** A word in a pill. `kind` is a verdict, or "warning". */
export function badge(text, kind = text) {
  return h("span", { class: `badge ${kind}` }, text);
}

/** `kind` is "info", "warning" or "error". */
export function notice(content, kind = "info") {
  return h("div", { class: `notice ${kind}`, role: kind === "error" ? "alert" : "note" }, content);
}

function pairsOf(options) {
  return options.map((option) => (Array.isArray(option) ? option : [option, option]));
}

/** A labelled menu. Options are values or [value, text] pairs. Controls stand in h("div", { class: "controls" }). */
export function select(label, options, chosen, onChange) {
  const pairs = pairsOf(options);
  const menu = h(
    "select",
    { "aria-label": label, onchange: () => onChange(pairs[menu.selectedIndex][0]) },
    pairs.map(([value, text]) => h("option", { value, selected: String(value) === String(chosen) }, text)),
  );
  return h("label", { class: "field" }, h("span", {}, label), menu);
}

/** As `select`, as a row of buttons: for a few short options. */
export function choices(label, options, chosen, onChange) {
  const buttons = pairsOf(options).map(([value, text]) => {
    const onclick = (event) => {
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.currentTarget);
      onChange(value);
    };
    return h("button", { type: "button", "aria-pressed": String(value) === String(chosen), onclick }, text);
  });
  return h("div", { class: "choices", role: "group", "aria-label": label }, buttons);
}

/** A box for the language of filter.js. Give its `explain` what `compile` made of the query. */
export function filterBox(label, query, onInput) {
  const input = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    title: FILTER_HELP,
    value: query,
    spellcheck: "false",
    autocapitalize: "none",
    oninput: () => onInput(input.value),
  });
  const note = h("span", { "aria-live": "polite" });
  const explain = ({ problem, reading }) => {
    input.setAttribute("aria-invalid", Boolean(problem));
    note.textContent = problem ? `Not applied. ${problem}` : reading;
  };
  return Object.assign(h("span", { class: "filter" }, input, note), { explain });
}

/** A part that opens. The address has `id.open` while that differs from its `open` attribute. */
export function disclosure(id, attributes, summary, ...children) {
  const [name, usual] = [`${id}.open`, Boolean(attributes.open)];
  const onclick = () => remember({ [name]: element.open === usual ? Number(!usual) : "" });
  const open = name in params() ? params()[name] === "1" : usual;
  const element = h("details", { ...attributes, open }, h("summary", { onclick }, summary), children);
  return element;
}

/** `text` may be a function. */
export function copyButton(label, text) {
  const onclick = async () => {
    try {
      await navigator.clipboard.writeText(typeof text === "function" ? text() : text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused to copy";
    }
    setTimeout(() => button.replaceChildren(label), 1500);
  };
  const button = h("button", { type: "button", "aria-live": "polite", onclick }, label);
  return button;
}

/** Save text as a file. */
export function download(name, text, type = "text/plain") {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
