// The tree of hardware and software. A box shows or hides all that is under it; a name jumps to it.

import { h } from "../frame/dom.js";
import { integer } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";

const GROUPS = { queue: "Queues", thread: "Threads", stream: "Streams", counter: "Counters" };
const OPEN_UP_TO = 8;

export function topology(trace, state) {
  const boxes = [];
  const mark = ([input, tracks]) => {
    const shown = tracks.filter((track) => state.shown[track.index]).length;
    Object.assign(input, { checked: shown > 0, indeterminate: shown > 0 && shown < tracks.length });
  };

  function line({ name, fullName = name, about, tracks, note }) {
    const onchange = () => state.show(tracks, input.checked);
    const input = h("input", { type: "checkbox", "aria-label": `Show ${fullName}`, onchange });
    const onclick = () => {
      if (!tracks.some((track) => state.shown[track.index])) state.show(tracks, true);
      state.set({ jump: { track: tracks.find((track) => state.shown[track.index]).index } });
    };
    boxes.push([input, tracks]);
    mark(boxes.at(-1));
    const title = [fullName, about].filter(Boolean).join("\n");
    const button = h("button", { type: "button", class: "clipped", "aria-label": `Go to ${fullName}`, title, onclick });
    button.append(name);
    return [input, button, h("span", { class: "muted clipped" }, note ?? about)];
  }

  function branch(node) {
    if (!node.tracks.length) {
      return h("li", {}, h("div", { class: "node muted", title: node.about }, `${node.name}: no events`));
    }
    if (!node.children) return h("li", {}, h("div", { class: "node" }, line(node)));
    const list = h("ul");
    const toggle = h("button", {
      type: "button",
      class: "twisty",
      "aria-label": `Expand ${node.fullName ?? node.name}`,
    });
    // Filled when first opened, as there may be thousands of streams.
    const open = (wanted) => {
      if (wanted && !list.children.length) for (const child of node.children) list.append(branch(child));
      list.hidden = !wanted;
      toggle.setAttribute("aria-expanded", wanted);
    };
    toggle.addEventListener("click", () => open(list.hidden));
    const item = h("li", {}, h("div", { class: "node" }, toggle, line(node)), list);
    open(node.open ?? node.children.length <= OPEN_UP_TO);
    return item;
  }

  state.on(["shown"], () => boxes.forEach(mark));
  const roots = [root(trace, "processor", "Hardware"), root(trace, "process", "Software")];
  return h("nav", { class: "card topology", "aria-label": "Topology" }, h("ul", {}, roots.map(branch)));
}

function parent(fields, children) {
  return { ...fields, children, tracks: children.flatMap((child) => child.tracks) };
}

function root(trace, kind, name) {
  const tracksOf = groupBy(trace.tracks, (track) => track.owner);
  const owners = trace.owners
    .map((owner, index) => ownerNode(owner, tracksOf.get(index) ?? []))
    .filter((owner) => owner.kind === kind)
    .sort((a, b) => (a.tracks[0]?.index ?? trace.tracks.length) - (b.tracks[0]?.index ?? trace.tracks.length));
  const hosts = [...groupBy(owners, (owner) => owner.node)].flatMap(([host, members]) =>
    host ? [parent({ name: host, fullName: `${name} of ${host}`, open: true }, members)] : members,
  );
  return parent({ name, open: true }, hosts);
}

function ownerNode(owner, tracks) {
  const leaf = (track) => ({ name: track.name, fullName: track.fullName, tracks: [track], note: integer(track.count) });
  const children = [...groupBy(tracks, (track) => track.kind)].flatMap(([kind, members]) => {
    const fields = { name: GROUPS[kind], fullName: `${owner.fullName}, ${GROUPS[kind]}`, note: `(${members.length})` };
    return kind in GROUPS && members.length > 1 ? [parent(fields, members.map(leaf))] : members.map(leaf);
  });
  return parent(owner, children);
}
