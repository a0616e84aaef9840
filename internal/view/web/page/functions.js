// The tables of functions and of lines, and the detail of one function.

import { byId, element, hint, span, swatch } from "./dom.js";
import { grouped } from "./figures.js";
import { table } from "./table.js";
/** @import { CallRow, FunctionRow, LineRow, Weight } from "./calls.js" */
/** @import { Go, View } from "./main.js" */
/** @import { Column } from "./table.js" */

const tableRows = 100;
const detailRows = 8;

/**
 * A weight's share, and then its change if there is a baseline.
 * @template Row
 * @param {View} view
 * @param {string} title
 * @param {(row: Row) => Weight} weightOf
 * @returns {Column<Row>[]}
 */
function shareColumns({ figures }, title, weightOf) {
  const bar = (/** @type {Row} */ row) => {
    const made = span(figures.share(weightOf(row)), "share");
    made.style.setProperty("--share", made.textContent);
    return made;
  };
  /** @type {Column<Row>[]} */
  const columns = [
    { title, className: "number", cell: bar, key: (row) => weightOf(row).period },
    { title: `Δ ${title}`, className: "number", cell: (row) => figures.change(weightOf(row)), key: (row) => Math.abs(figures.delta(weightOf(row))) },
  ];
  return columns.slice(0, figures.hasBaseline ? 2 : 1);
}

/**
 * @template Row
 * @param {(row: Row) => Weight} weightOf
 * @returns {Column<Row>}
 */
function samplesColumn(weightOf) {
  return { title: "Samples", className: "number samples", cell: (row) => grouped(weightOf(row).count), key: (row) => weightOf(row).count };
}

/**
 * @param {View} view
 * @param {Go} go
 * @param {string} list Tells the same function in two tables apart, for keeping the focus.
 * @returns {Column<{func: number}>}
 */
function functionColumn({ calls }, go, list) {
  const cell = (/** @type {{func: number}} */ { func }) => {
    const f = calls.meta.functions[func];
    if (f.kind === "command") return element("span", { className: "code muted" }, swatch(f.fill), `start of the stack, in ${f.name}`);
    const properties = { className: "plain code", name: `${list} ${func}`, title: f.labels[0], onclick: () => go({ tab: "functions", func }) };
    // Where room is short, a Go package's directories give way first.
    const directories = /^[^ (<[]*\//.exec(f.name)?.[0] ?? "";
    return element("button", properties, swatch(f.fill), span(directories, "directories muted"), span(f.name.slice(directories.length)));
  };
  return { title: "Function", cell, key: ({ func }) => calls.meta.functions[func].name.toLowerCase() };
}

/**
 * @param {View} view
 * @returns {Column<LineRow>[]}
 */
function lineColumns(view) {
  const { lines } = view.calls.meta;
  const code = (/** @type {string} */ text) => element("code", { title: text }, text);
  const weightOf = (/** @type {LineRow} */ row) => row.weight;
  /** @type {Column<LineRow>[]} */
  const columns = [
    shareColumns(view, "Self", weightOf)[0],
    samplesColumn(weightOf),
    {
      title: "Line",
      className: "line",
      cell: (row) => code(lines[row.line].name),
      key: (row) => lines[row.line].name.replace(/\d+$/, (number) => number.padStart(9, "0")),
    },
    { title: "Source", cell: (row) => code(lines[row.line].text ?? ""), key: (row) => lines[row.line].text ?? "" },
  ];
  return lines.some((line) => line.text) ? columns : columns.slice(0, -1);
}

/**
 * @param {View} view
 * @param {Go} go
 */
export function showFunctions(view, go) {
  const { calls, matches, state, figures } = view;
  const { functions } = calls.meta;
  const rows = calls.functions.filter(({ func, total }) => !total.isEmpty && functions[func].kind !== "command" && (!matches || matches[func]));
  const objectOf = (/** @type {FunctionRow} */ row) => functions[row.func].object;
  /** @type {Column<FunctionRow>[]} */
  const columns = [
    ...shareColumns(view, "Self", (/** @type {FunctionRow} */ row) => row.self),
    ...shareColumns(view, "Total", (/** @type {FunctionRow} */ row) => row.total),
    samplesColumn((row) => row.self),
    functionColumn(view, go, "table"),
    { title: "Object", className: "object", cell: objectOf, key: objectOf },
  ];
  const sort = state.sort || (figures.hasBaseline ? "Δ Self" : "Self");
  const pane = byId("function-table");
  const key = JSON.stringify([calls.picked, state.event, state.search, state.shares, sort]);
  // Opening a row keeps the table as far unfolded and scrolled as it was.
  const shown = pane.dataset.key === key ? pane.querySelectorAll("tbody tr").length : tableRows;
  pane.dataset.key = key;
  rows.sort((a, b) => b.total.period - a.total.period);
  pane.replaceChildren(...table(rows, columns, { sort, rows: shown, onSort: (sort) => go({ sort }), isCurrent: (row) => row.func === state.func }));
  if (rows.length === 0) pane.append(hint("No function is left to show."));
  byId("detail").replaceChildren(...detail(view, go));
}

/**
 * @param {View} view
 * @param {Go} go
 */
function detail(view, go) {
  const { calls, figures, state } = view;
  const f = calls.meta.functions[state.func];
  if (!f || f.kind === "command") return [hint("Pick a function to see its callers, its callees and its hot lines.")];
  const { self, total } = calls.functions[state.func];
  const figure = (/** @type {string} */ title, /** @type {Weight} */ weight) =>
    element("p", {}, element("b", {}, title), ...figures.describe(weight).flatMap((part) => [" ", part]));
  /** @type {Column<CallRow>[]} */
  const callColumns = [...shareColumns(view, "Total", (/** @type {CallRow} */ row) => row.weight), functionColumn(view, go, "detail")];
  /**
   * @template Row
   * @param {string} title
   * @param {Row[]} rows
   * @param {Column<Row>[]} columns
   */
  const section = (title, rows, columns) =>
    element("section", { ariaLabel: title, hidden: rows.length === 0 }, element("h3", {}, title), ...table(rows, columns, { sort: "", rows: detailRows }));
  const exactly = `/^${f.labels[0].replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$/`;
  return [
    element("h2", { className: "code" }, element("b", {}, f.name)),
    hint(`${f.object} · ${f.kind}`),
    figure("Self", self),
    figure("Total", total),
    element("button", { onclick: () => go({ tab: "flame", search: exactly, zoom: "" }) }, "Find in the flame graph"),
    section("Callers", calls.neighbours(state.func, "callers"), callColumns),
    section("Callees", calls.neighbours(state.func, "callees"), callColumns),
    section("Hot lines", calls.lines.filter((row) => row.func === state.func), lineColumns(view).filter((column) => column.title !== "Samples")),
  ];
}

/**
 * @param {View} view
 * @param {Go} go
 */
export function showLines(view, go) {
  const { calls, matches, pattern, state } = view;
  const { lines } = calls.meta;
  const rows = calls.lines.filter((row) => !matches || matches[row.func] || pattern?.test(lines[row.line].name));
  const columns = [...lineColumns(view), functionColumn(view, go, "lines")];
  const pane = byId("lines");
  if (lines.length === 1) {
    pane.replaceChildren(hint("No sampled code has a line table. Build with -g, or install the debug packages; 'perfx symbols' says which."));
    return;
  }
  pane.replaceChildren(...table(rows, columns, { sort: state.sort, rows: tableRows, onSort: (sort) => go({ sort }) }));
  if (rows.length === 0) pane.append(hint("No line is left to show."));
  if (!lines.some((line) => line.text)) pane.append(hint("For the text of these lines, run 'perfx flamegraph --source' where their files are."));
}
