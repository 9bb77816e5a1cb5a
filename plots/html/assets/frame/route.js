// The address is "#section?name=value". What a reader has chosen belongs in it, so that the link shows the same view.

/** The id of the section in the address; empty for the first. */
export function sectionId() {
  return new URLSearchParams(`id=${location.hash.slice(1).split("?")[0]}`).get("id");
}

/** The parameters of the address, as strings. */
export function params() {
  const query = location.hash.split("?").slice(1).join("?");
  return Object.assign(Object.create(null), Object.fromEntries(new URLSearchParams(query)));
}

/** An href. Parameters that are null, undefined or empty are left out. */
export function link(section, values = {}) {
  const given = Object.entries(values).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return `#${encodeURIComponent(section)}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** Show a view, as a click on its link does. */
export function go(section, values = {}) {
  location.hash = link(section, values);
}

/** Change some parameters and render the section anew. Scroll position and focus stay. */
export function update(changes) {
  go(sectionId(), { ...params(), ...changes });
}

/** Change some parameters without rendering and without a step in the history: for a view that redraws itself. */
export function remember(changes) {
  history.replaceState(history.state, "", link(sectionId(), { ...params(), ...changes }));
  const view = document.getElementById("view");
  if (view.ariaBusy === "false") view.dataset.address = location.hash;
}
