// A table that can be searched, sorted, paged and saved as CSV. Those choices are in the address, under its name.

import { element, wideScreen } from "page/base/dom.js";
import { downloadCsv } from "page/base/download.js";
import { collator, counted, isNumeral, matcher, range, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { button, controls, empty, searchBox } from "page/parts/controls.js";

const PAGE_ROWS = 25;
const SEARCH_FROM_ROWS = 9;

/** Numbers, also those written as text, come before other texts. Unknown values come last in both directions. */
function sorted(rows, column, direction) {
  const keyed = rows.map((row) => {
    const value = (column.order ?? column.value)(row) ?? null;
    return { row, value, number: typeof value === "number" || isNumeral(value) ? Number(value) : null };
  });
  keyed.sort((a, b) => {
    if (a.value === null || b.value === null) return (a.value === null) - (b.value === null);
    if (a.number === null || b.number === null) {
      return direction * ((a.number === null) - (b.number === null) || collator.compare(a.value, b.value));
    }
    return direction * (a.number - b.number);
  });
  return keyed.map(({ row }) => row);
}

const breakable = (key) => key.split(/(?<=[./])/).map((piece) => [piece, element("wbr")]);

function heading(name, column, order) {
  const isSorted = order.title === column.title;
  const descending = isSorted ? !order.descending : column.kind === "number";
  const sortBy = () =>
    view.go({ [`${name}.sort`]: `${descending ? "-" : "+"}${column.title}`, [`${name}.page`]: null });
  const ariaSort = isSorted ? (order.descending ? "descending" : "ascending") : null;
  const title = breakable(column.title);
  return element(
    "th",
    { className: column.kind ?? "", scope: "col", ariaSort },
    column.value ? button(title, sortBy) : title,
  );
}

function cell(row, { kind, value, render }) {
  const content = render ? render(row) : shown(value(row));
  const title = kind === "setting" ? content : ""; // a long one is cut short
  return element("td", { className: kind ?? "", title }, kind === "key" ? breakable(content) : content);
}

/** On a phone, the text of a wide column goes under its row, where it is in view. */
function grid(name, rows, columns, order) {
  const below = wideScreen.matches ? [] : columns.filter((column) => column.kind === "wide");
  const beside = columns.filter((column) => !below.includes(column));
  const lineBelow = (row, { value, render }) => {
    const content = element("div", {}, render ? render(row) : value(row));
    return (
      content.textContent && element("tr", { className: "below" }, element("td", { colSpan: beside.length }, content))
    );
  };
  const lines = (row) => [
    element(
      "tr",
      {},
      beside.map((column) => cell(row, column)),
    ),
    below.map((column) => lineBelow(row, column)),
  ];
  const headings = element(
    "tr",
    {},
    beside.map((column) => heading(name, column, order)),
  );
  return element("table", {}, element("thead", {}, headings), element("tbody", {}, rows.map(lines)));
}

/**
 * A column is {title, value, kind, render, order, hidden}. `value` gives what is saved, and sorted by unless there is
 * `order`. `kind` is a class in tables.css. A hidden column is only searched and saved.
 */
export function table(name, allRows, allColumns, whenEmpty) {
  if (!allRows.length) return empty(whenEmpty);
  const columns = allColumns.filter(Boolean);
  const [visible, valued] = [columns.filter((column) => !column.hidden), columns.filter((column) => column.value)];
  const search = view.get(`${name}.search`);
  const fits = matcher(search);
  const found = search ? allRows.filter((row) => fits(valued.map((column) => column.value(row)).join("\n"))) : allRows;

  const wanted = view.get(`${name}.sort`) ?? "";
  const order = { title: wanted.slice(1), descending: wanted.startsWith("-") };
  const sortColumn = valued.find((column) => column.title === order.title);
  const rows = sortColumn ? sorted(found, sortColumn, order.descending ? -1 : 1) : found;

  const pageCount = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
  const page = Math.max(1, Math.min(pageCount, Math.floor(view.number(`${name}.page`, 1))));
  const first = (page - 1) * PAGE_ROWS;
  const onPage = rows.slice(first, first + PAGE_ROWS);
  const turn = (text, to) =>
    button(text, () => view.go({ [`${name}.page`]: to }), { disabled: to < 1 || to > pageCount });
  const save = () =>
    downloadCsv(name, [valued.map(({ title }) => title), ...rows.map((row) => valued.map(({ value }) => value(row)))]);
  const position = rows.length
    ? `${range(first + 1, first + onPage.length)} of ${shown(rows.length)}`
    : "Nothing matches";

  return element(
    "div",
    { key: name, id: `${name}-table` },
    (allRows.length >= SEARCH_FROM_ROWS || search) &&
      controls("search", searchBox(`Search ${name}`, `${name}.search`, `${name}.page`)),
    element(
      "div",
      { key: "rows", className: "scroll", tabIndex: 0, role: "region", ariaLabel: `Table of ${name}` },
      grid(name, onPage, visible, order),
    ),
    element(
      "div",
      { key: "pager", className: "pager" },
      button(`Save ${counted(rows.length, "row")} as CSV`, save),
      (pageCount > 1 || !rows.length) && element("span", { className: "muted", role: "status" }, position),
      pageCount > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
    ),
  );
}
