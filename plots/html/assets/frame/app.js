// Shows the section that the address names. <main> is aria-busy until it is drawn, and then holds data-section.

import { h } from "./dom.js";
import { link, params, sectionId } from "./route.js";
import { startTheme } from "./theme.js";
import { hideTip } from "./tooltip.js";
import { notice } from "./widgets.js";

const FOCUSABLE = "a[href], button, input, select, summary, [tabindex]";
const view = document.getElementById("view");
const sections = JSON.parse(document.getElementById("manifest").textContent);
const pageTitle = document.title;
const loaded = new Map();
const scrolled = new Map();
let shown = null;
let leave = null;
let turn = 0;

export function start(modules) {
  startTheme(document.getElementById("theme"));
  document.getElementById("skip").addEventListener("click", () => view.focus());
  history.scrollRestoration = "manual";
  addEventListener("hashchange", (event) => {
    scrolled.set(event.oldURL, scrollY);
    show(modules);
  });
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
  const asked = sections.find((section) => section.id === (sectionId() || sections[0].id));
  const section = asked ?? sections[0];
  const root = h("div", { class: "view" });
  const settle = placeKeeper(section);
  view.setAttribute("aria-busy", "true");
  if (!asked) history.replaceState(null, "", link(section.id));
  try {
    const data = await load(section.data);
    if (mine !== turn) return;
    if (typeof leave === "function") leave();
    leave = null;
    hideTip();
    markTab(section);
    view.replaceChildren(root);
    if (!asked) view.prepend(notice("This page has no view of the name in the link.", "warning"));
    const part = (place) => load(section.parts[place]);
    const ending = await modules[section.script].render(root, data, params(), part);
    if (mine === turn) leave = ending;
    else if (typeof ending === "function") ending();
  } catch (error) {
    view.replaceChildren(notice(`This view could not be drawn: ${error.message}`, "error"));
    console.error(error);
  }
  if (mine !== turn) return;
  settle();
  shown = section;
  view.dataset.section = section.id;
  view.dataset.address = location.hash;
  view.setAttribute("aria-busy", "false");
}

/** Notes where the reader is, and gives the function that puts them back there once the view is drawn. */
function placeKeeper(section) {
  const top = scrollY;
  const { id } = document.activeElement ?? {};
  const focused = [...view.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  // An entry of the history that was shown before is marked, which tells "back" from a click on a link.
  const returning = history.state === "shown";
  history.replaceState("shown", "");
  return () => {
    const same = section === shown;
    const target = view.querySelector("[data-target]");
    const again = same && (document.getElementById(id) ?? view.querySelectorAll(FOCUSABLE)[focused]);
    if (focused >= 0 && document.activeElement === document.body) (again || view).focus({ preventScroll: true });
    if (returning && scrolled.has(location.href)) scrollTo(0, scrolled.get(location.href));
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
