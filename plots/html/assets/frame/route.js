// The address is "#section?name=value", and it is the only place for what a reader has chosen. A view draws itself from
// `params` and writes every choice back, so a link, a reload and Back all show the same. A tab leads to the address
// that its view was left with.

// Browsers ration changes of the address, and a drag makes hundreds.
const DELAY_MS = 150;
const view = document.getElementById("view");
/** By section, how it was left: { values, scroll }. It is kept in the history, and so outlives a reload. */
const left = new Map(history.state?.left);
let sections = [];
let current = { id: "", values: {}, hash: null };
let timer = 0;
let pending = { lacking: [], revealed: null };

/** The parameters of the address, as strings. */
export function params() {
  return Object.assign(Object.create(null), current.values);
}

/** An href. Parameters that are null, undefined or empty are left out. */
export function link(section, values = {}) {
  const query = String(new URLSearchParams(given(values)));
  return `#${encodeURIComponent(section)}${query && `?${query}`}`;
}

/** An href to a section as the reader left it, with some changes. */
export function resume(section, changes = {}) {
  return link(section, { ...left.get(section)?.values, ...changes });
}

/** Follow an href, as a click on its link does. */
export function go(href) {
  save();
  location.hash = href;
}

/** Change some parameters and render anew. Scroll position and focus stay, unless `revealed` names an element's id. */
export function update(changes, revealed = null) {
  const href = link(current.id, { ...current.values, ...changes });
  if (href === link(current.id, current.values)) return reveal(revealed);
  pending.revealed = revealed;
  return go(href);
}

/** Change some parameters without rendering and without a step in the history: for a view that redraws itself. */
export function remember(changes) {
  note({ ...current.values, ...changes });
  save();
}

/** As `remember`, for what changes many times a second. */
export function rememberSoon(changes) {
  note({ ...current.values, ...changes });
  saveSoon();
}

/** Gives `found`. If the address asked for something and that was not found, the view gets a warning above it. */
export function orWarn(found, name, what) {
  if (found === undefined && current.values[name]) pending.lacking.push(what);
  return found;
}

// The rest is for app.js.

export function startRouting(all) {
  sections = all;
  history.scrollRestoration = "manual";
  addEventListener("scroll", saveSoon, { capture: true, passive: true });
  addEventListener("click", (event) => event.target.closest("a[href^='#']") && save(), { capture: true });
}

/** Takes in the address. Gives its section, and the scroll position if the reader has been there before. */
export function enter() {
  const [name, ...query] = location.hash.slice(1).split("?");
  const id = new URLSearchParams(`id=${name}`).get("id") || sections[0].id;
  const asked = sections.find((one) => one.id === id);
  const section = asked ?? sections[0];
  const values = asked ? Object.fromEntries(new URLSearchParams(query.join("?"))) : {};
  const isResumed = section.id !== current.id && !section.under && link(id, values) === resume(id);
  const scroll = history.state?.scroll ?? (isResumed ? left.get(id)?.scroll : null);
  pending.lacking = asked ? [] : ["a view"];
  if (!asked) history.replaceState(null, "", link(section.id));
  current = { id: section.id, hash: location.hash };
  note(values);
  return { section, scroll };
}

/** What the view that was just drawn lacks, and the id of what it is to reveal. */
export function takePending() {
  const taken = pending;
  pending = { lacking: [], revealed: null };
  return taken;
}

export function reveal(id) {
  document.getElementById(id)?.scrollIntoView({ block: "nearest" });
}

export function scrollBack([top, ...inner]) {
  for (const [place, box] of scrollers().entries()) box.scrollTo(...(inner[place] ?? [0, 0]));
  scrollTo(0, top);
}

/** Writes the address, and into the history what does not belong in a link. */
export function save() {
  clearTimeout(timer);
  // The reader has gone on, and `enter` is yet to hear of it.
  if (location.hash !== current.hash) return;
  const isDrawn = view.getAttribute("aria-busy") === "false";
  const scroll = isDrawn ? [scrollY, ...scrollers().map((box) => [box.scrollLeft, box.scrollTop])] : null;
  if (scroll) left.get(current.id).scroll = scroll;
  const isBare = !current.hash && !Object.keys(current.values).length;
  const state = { left: [...left], scroll: scroll ?? history.state?.scroll };
  history.replaceState(state, "", isBare ? null : link(current.id, current.values));
  current.hash = location.hash;
  if (isDrawn) view.dataset.address = location.hash;
}

function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(save, DELAY_MS);
}

function scrollers() {
  return [...view.querySelectorAll("[data-scrolls]")];
}

function given(values) {
  const entries = Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
}

/** Makes these the view's parameters, hands the shared ones to the sections that share them, and points the tabs. */
function note(values) {
  current.values = given(values);
  left.set(current.id, { ...left.get(current.id), values: current.values });
  const { data, shared } = sections.find(({ id }) => id === current.id);
  for (const other of sections.filter((one) => one.data === data && one.id !== current.id)) {
    const common = other.shared.filter((name) => shared.includes(name)).map((name) => [name, current.values[name]]);
    const before = left.get(other.id);
    left.set(other.id, { ...before, values: given({ ...before?.values, ...Object.fromEntries(common) }) });
  }
  for (const tab of document.querySelectorAll(".tabs a")) tab.setAttribute("href", resume(tab.dataset.section));
}
