// What the compiler made of each GPU kernel: a table of all of them, and the figures and instructions of the chosen one.

import { fill, h } from "../frame/dom.js";
import { exactly } from "../frame/filter.js";
import { integer, MISSING } from "../frame/format.js";
import { groupBy } from "../frame/lists.js";
import { link, orWarn, remember, update } from "../frame/route.js";
import { table } from "../frame/table.js";
import { badge, card, choices, facts, notice } from "../frame/widgets.js";
import { diffBlock, explainedCard } from "./common.js";

const DIFFS = 0;
const SAME = 1;
const NO_DIFF =
  "The instructions differ, but were not compared. That is done for the kernels that changed most, if both binaries " +
  "are at hand.";
const unpacked = new WeakMap();

export async function render(root, data, params, part) {
  const differing = rowsOf(data.table, 0);
  const showsAll = data.compares && (params.show === "all" || differing.length === 0);
  const rows = showsAll ? [...differing, ...rowsOf(await part(SAME), differing.length)] : differing;
  const byTemplate = params.by === "template";
  const details = h("div", { id: "chosen-kernel" });
  const show = async (row) => fill(details, await detailsOf(data, row, part));
  const chosen = params.row ? orWarn(rows[Number(params.row)], "row", "a kernel") : differing[0];
  const choose = async (row) => {
    remember({ row: row.place });
    await show(row);
    details.scrollIntoView({ block: "nearest" });
  };
  const controls = [
    data.compares && differing.length > 0 && whichKernels(data, differing.length, showsAll),
    choices(
      "Rows",
      [
        ["", "Each kernel"],
        ["template", "By template"],
      ],
      byTemplate ? "template" : "",
      (by) => update({ by }),
    ),
  ].filter(Boolean);
  const none = data.compares && differing.length === 0 && rows.length > 0 ? "No kernel differs. " : "";
  root.append(
    explainedCard(
      "GPU kernels",
      `${none}${data.no_claim} Occupancy is in waves per SIMD, and scratch is per thread.`,
      byTemplate ? templateTable(data, rows, controls, params) : kernelTable(data, rows, controls, chosen, choose),
    ),
    details,
  );
  if (chosen && !byTemplate) await show(chosen);
  if (params.row) details.dataset.target = "";
}

function whichKernels(data, count, showsAll) {
  const options = [
    ["", `Those that differ (${integer(count)})`],
    ["all", `All (${integer(count + data.same_count)})`],
  ];
  return choices("Kernels", options, showsAll ? "all" : "", (show) =>
    update({ show, row: null, "kernels.page": null }),
  );
}

/** A row reads its cells from the columns only when asked, so that a hundred thousand rows are made at once. */
function rowsOf(stored, firstPlace) {
  if (!unpacked.has(stored)) {
    const dynamic = new Set(stored.dynamic_stack);
    class Row {
      constructor(index) {
        this.index = index;
        this.place = firstPlace + index;
      }
      text(name) {
        return stored.texts[stored.columns[name][this.index]];
      }
      value(name) {
        return stored.values[name]?.[this.index] ?? null;
      }
      baseline(name) {
        return stored.baselines[name]?.[this.index] ?? null;
      }
      latest(name) {
        return this.text("status") === "gone" ? this.baseline(name) : this.value(name);
      }
      get hasDynamicStack() {
        return dynamic.has(this.index);
      }
    }
    unpacked.set(
      stored,
      Array.from({ length: stored.length }, (_, index) => new Row(index)),
    );
  }
  return unpacked.get(stored);
}

function textColumn(key, title, more = {}) {
  return { key, title, value: (row) => row.text(key), ...more };
}

function statusColumn(data, value) {
  const sortValue = (row) => data.statuses.indexOf(value(row));
  return data.compares && { key: "status", title: "Status", value, sortValue, format: (status) => badge(status) };
}

function figureCell(row, name) {
  const [before, after] = [row.baseline(name), row.value(name)];
  const more = name === "scratch_bytes" && row.hasDynamicStack ? "+" : "";
  if (before === null || after === null || before === after) return integer(row.latest(name)) + more;
  const isWorse = name === "occupancy" ? after < before : after > before;
  const decides = /spills|scratch|occupancy/.test(name);
  const tone = decides ? (isWorse ? "worse" : "better") : "";
  return h("strong", { class: `figure ${tone}` }, `${integer(before)} →\u00a0${integer(after)}${more}`);
}

function kernelTable(data, rows, controls, chosen, onSelect) {
  const name = (_, row) => [
    h("code", {}, row.text("short")),
    h("div", { class: "muted" }, row.text("source") || row.text("file")),
  ];
  const alias = (row) => `${row.text("source")} ${row.text("file")}`;
  const columns = [
    textColumn("name", "Kernel", { class: "name", format: name, sortValue: (row) => row.text("short"), alias }),
    data.several_variants && textColumn("variant", "Variant"),
    textColumn("arch", "Arch", { alias: (row) => row.text("template") }),
    statusColumn(data, (row) => row.text("status")),
    ...data.figures.map(([key, title]) => ({
      key,
      title,
      numeric: true,
      value: (row) => row.latest(key),
      format: (_, row) => figureCell(row, key),
    })),
    textColumn("limit", "Limited by"),
  ];
  return table({
    id: "kernels",
    label: "GPU kernels",
    columns: columns.filter(Boolean),
    rows,
    controls,
    onSelect,
    selected: (row) => row === chosen,
    pageSize: 20,
    stackBelowPx: 700,
  });
}

function templateTable(data, rows, controls, params) {
  const groups = [...groupBy(rows, (row) => row.text("template"))].map(([template, members]) => ({
    template,
    members,
  }));
  const extreme = (key, title, pick) => ({
    key,
    title,
    numeric: true,
    value: ({ members }) => {
      const known = members.map((row) => row.latest(key)).filter((value) => value !== null);
      return known.length ? known.reduce((a, b) => pick(a, b)) : null;
    },
  });
  const instances = (template) =>
    h("a", { href: link("compiled", { show: params.show, "kernels.q": exactly(template) }) }, h("code", {}, template));
  const count = (status) => ({
    key: status,
    title: status[0].toUpperCase() + status.slice(1),
    numeric: true,
    value: ({ members }) => members.filter((row) => row.text("status") === status).length,
  });
  const columns = [
    { key: "template", title: "Template", class: "name", format: instances },
    { key: "instances", title: "Instances", numeric: true, value: ({ members }) => members.length },
    ...(data.compares ? data.statuses.filter((status) => status !== "same").map(count) : []),
    extreme("vgpr_spills", "Most VGPR spills", Math.max),
    extreme("scratch_bytes", "Most scratch bytes", Math.max),
    extreme("occupancy", "Lowest occupancy", Math.min),
  ];
  return table({ id: "templates", label: "Kernel templates", columns, rows: groups, controls, stackBelowPx: 700 });
}

async function detailsOf(data, row, part) {
  const [change, limit] = [row.text("change"), row.text("limit")];
  const waves = row.latest("occupancy");
  const reason = limit ? `limited by ${limit}` : "the most that fit";
  const about = facts(
    [
      ["Full name", h("code", {}, row.text("name"))],
      row.text("source") && ["Source", row.text("source")],
      ["File", row.text("file")],
      data.several_variants && ["Variant", row.text("variant")],
      [
        "Waves per SIMD",
        waves === null ? "Unknown for this architecture" : `${waves}, ${reason}. ${row.text("next_level")}`,
      ],
      row.hasDynamicStack && ["Stack", "It needs more scratch than is stated, by an amount that is unknown."],
    ].filter(Boolean),
  );
  const heading = [h("code", {}, row.text("short")), ` on ${row.text("arch")}${change && ` ${change}`}`];
  const key = row.text("diff");
  return [card(heading, about), key && instructions((await part(DIFFS))[key])].filter(Boolean);
}

function instructions(diff) {
  if (!diff) return notice(NO_DIFF);
  const signed = (value) => (value ? `${value > 0 ? "+" : ""}${integer(value)}` : MISSING);
  const columns = [
    { key: "kind", title: "Kind of instruction", value: ([kind]) => kind },
    { key: "baseline", title: "Baseline", numeric: true, value: ([, before]) => before },
    { key: "value", title: "Now", numeric: true, value: ([, , after]) => after },
    { key: "change", title: "Change", numeric: true, value: ([, before, after]) => after - before, format: signed },
  ];
  const mix = diff.mix.filter(([, before, after]) => before || after);
  return h(
    "div",
    { class: "instructions" },
    mix.length > 0 &&
      explainedCard(
        "Instruction mix",
        "As written in the code, however often each one runs.",
        table({ id: "mix", label: "Instruction mix", columns, rows: mix, filter: false, exportable: false }),
      ),
    explainedCard(
      "Instructions",
      diff.lacking || `Addresses are left out.${diff.is_cut ? " Only the first differences are shown." : ""}`,
      diff.lines.length > 0 && diffBlock(diff.lines.join("\n")),
    ),
  );
}
