// Shows the section that the address names. <main> is aria-busy until it is drawn, and then holds data-section.

import { h } from "./dom.js";
import { enter, params, reveal, save, scrollBack, startRouting, takePending } from "./route.js";
import { startTheme } from "./theme.js";
import { hideTip } from "./tooltip.js";
import { notice } from "./widgets.js";

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";
const view = document.getElementById("view");
const sections = JSON.parse(document.getElementById("manifest").textContent);
const pageTitle = document.title;
const loaded = new Map();
let shown = null;
let leave = null;
let turn = 0;

export function start(modules) {
  startTheme(document.getElementById("theme"));
  document.getElementById("skip").addEventListener("click", () => view.focus());
  startRouting(sections);
  addEventListener("hashchange", () => show(modules));
  show(modules);
}

async function parse(element) {
  if (element.type === "application/json") return JSON.parse(element.textContent);
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function load(place) {
  if (!loaded.has(place)) loaded.set(place, parse(document.getElementById(`data-${place}`)));
  return loaded.get(place);
}

async function show(modules) {
  const mine = ++turn;
  if (typeof leave === "function") leave();
  leave = null;
  const { section, scroll } = enter();
  const root = h("div", { class: "view" });
  const settle = placeKeeper(section, scroll);
  view.setAttribute("aria-busy", "true");
  try {
    const data = await load(section.data);
    if (mine !== turn) return;
    hideTip();
    markTab(section);
    view.replaceChildren(root);
    const part = (place) => load(section.parts[place]);
    const ending = await modules[section.script].render(root, data, params(), part);
    if (mine === turn) leave = ending;
    else if (typeof ending === "function") ending();
  } catch (error) {
    view.replaceChildren(notice(`This view could not be drawn: ${error.message}`, "error"));
    console.error(error);
  }
  if (mine !== turn) return;
  const { lacking, revealed } = takePending();
  if (lacking.length) {
    const text = `The link names ${[...new Set(lacking)].join(" and ")} that this page lacks, so another is shown.`;
    view.prepend(notice(text, "warning"));
  }
  settle();
  reveal(revealed);
  shown = section;
  view.dataset.section = section.id;
  view.setAttribute("aria-busy", "false");
  save();
}

/** Notes where the reader is, and gives the function that puts them back there once the view is drawn. */
function placeKeeper(section, scroll) {
  const top = scrollY;
  const { id } = document.activeElement ?? {};
  const focused = [...view.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  return () => {
    const same = section === shown;
    const target = view.querySelector("[data-target]");
    const again = same && (document.getElementById(id) ?? view.querySelectorAll(FOCUSABLE)[focused]);
    if (focused >= 0 && document.activeElement === document.body) (again || view).focus({ preventScroll: true });
    if (scroll) scrollBack(scroll);
    else if (target && !same) target.scrollIntoView();
    else if (shown) scrollTo(0, same ? top : 0);
  };
}

function markTab(section) {
  document.title = section === sections[0] ? pageTitle : `${section.title}: ${pageTitle}`;
  for (const tab of document.querySelectorAll(".tabs a")) {
    if (tab.dataset.section === (section.under || section.id)) {
      tab.setAttribute("aria-current", "page");
      tab.parentElement.scrollLeft = tab.offsetLeft - (tab.parentElement.clientWidth - tab.offsetWidth) / 2;
    } else tab.removeAttribute("aria-current");
  }
}
