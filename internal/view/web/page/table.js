import { element } from "./dom.js";
import { grouped } from "./figures.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [className]
 * @property {(row: Row) => Node | string} cell
 * @property {(row: Row) => number | string} key Numbers sort from the largest, and texts from A.
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} sort A column's title, after a minus for the reverse of its usual order.
 * @property {number} rows How many to show at first.
 * @property {(sort: string) => void} [onSort]
 * @property {(row: Row) => boolean} [isCurrent]
 */

const moreRows = 500;

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} reversed
 */
function sortedBy(rows, column, reversed) {
  const keyed = rows.map((row) => ({ row, key: column.key(row) }));
  const sign = (typeof keyed[0]?.key === "string") === reversed ? -1 : 1;
  keyed.sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)));
  return { sorted: keyed.map(({ row }) => row), order: sign > 0 ? "ascending" : "descending" };
}

/** @param {KeyboardEvent} event */
function moveBetweenRows(event) {
  const row = /** @type {Element} */ (event.target).closest("tr");
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  (event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling)?.querySelector("button")?.focus();
}

/**
 * Returns a table, and a button that shows more of it.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {TableOptions<Row>} options
 */
export function table(rows, columns, { sort, rows: firstRows, onSort, isCurrent }) {
  const reversed = sort.startsWith("-");
  const sorting = columns.find((column) => column.title === sort.slice(Number(reversed))) ?? columns[0];
  const { sorted, order } = sortedBy(rows, sorting, reversed);
  const heads = columns.map((column) => {
    const { title, className = "" } = column;
    if (!onSort) return element("th", { className }, title);
    const onclick = () => onSort(column === sorting && !reversed ? `-${title}` : title);
    const button = element("button", { className: "plain", name: `sort ${title}`, onclick }, title);
    return element("th", { className, ariaSort: column === sorting ? order : null }, button);
  });
  const body = element("tbody", { onkeydown: moveBetweenRows });
  const more = element("button", { onclick: () => extend(moreRows) });
  const extend = (/** @type {number} */ count) => {
    for (const row of sorted.slice(body.rows.length, body.rows.length + count)) {
      const cells = columns.map(({ cell, className = "" }) => element("td", { className }, cell(row)));
      body.append(element("tr", { ariaCurrent: String(isCurrent?.(row) ?? false) }, ...cells));
    }
    more.textContent = `Show more (${grouped(sorted.length - body.rows.length)} left)`;
    more.hidden = body.rows.length === sorted.length;
  };
  extend(firstRows);
  return [element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body), more];
}
