// Searchable, sortable tables. Users' text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const NOTHING = "–";
const collator = new Intl.Collator("en", { numeric: true });
const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const smallNumbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shown(value) {
  if (value === null || value === undefined) return NOTHING;
  if (typeof value !== "number") return value;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(3);
  return (size >= 1e4 ? wholeNumbers : smallNumbers).format(value + 0);
}

const counted = (count, noun) => `${shown(count)} ${noun}${count === 1 ? "" : "s"}`;
const range = (low, high) => (low === high ? shown(low) : `${shown(low)} to ${shown(high)}`);
const warning = (text) => element("div", { className: "warning" }, text);
const fillList = (list, texts) => list.replaceChildren(...texts.map((text) => element("li", {}, text)));

function records({ columns, rows }) {
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
}

/** Order rows by a key, with unknown values last in both directions. */
function ordering(key, direction) {
  return ({ [key]: a }, { [key]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  };
}

/** Show rows a page at a time. A column is {key, title, kind, render}; kind is number, short or long. */
function showTable(place, rows, columns, { empty, noun, pageSize = 20 }) {
  if (!rows.length) return place.replaceChildren(element("p", { className: "empty" }, empty));
  const texts = new Map(
    rows.map((row) => [row, Object.values(row).filter((value) => typeof value === "string").join("\n").toLowerCase()]),
  );
  let sorted = rows;
  let page = 0;

  const body = element("tbody");
  const position = element("span", { className: "muted", role: "status" });
  const previous = element("button", { onclick: () => turnTo(page - 1) }, "Previous");
  const next = element("button", { onclick: () => turnTo(page + 1) }, "Next");
  const label = `Search ${noun}`;
  const search = element("input", { type: "search", placeholder: label, ariaLabel: label, oninput: () => turnTo(0) });
  const headings = columns.map((column, index) =>
    element("th", { className: column.kind }, element("button", { onclick: () => sortBy(index) }, column.title)),
  );

  function sortBy(index) {
    const { key, kind } = columns[index];
    const before = headings[index].ariaSort;
    const descending = before ? before === "ascending" : kind === "number";
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[index].ariaSort = descending ? "descending" : "ascending";
    sorted = [...rows].sort(ordering(key, descending ? -1 : 1));
    turnTo(0);
  }

  function turnTo(wanted) {
    page = wanted;
    const words = search.value.toLowerCase().split(/\s+/);
    const found = sorted.filter((row) => words.every((word) => texts.get(row).includes(word)));
    const first = page * pageSize;
    const visible = found.slice(first, first + pageSize);
    const cell = (row, { key, kind, render }) =>
      element("td", { className: kind }, render ? render(row) : shown(row[key]));
    body.replaceChildren(...visible.map((row) => element("tr", {}, ...columns.map((column) => cell(row, column)))));
    position.textContent = found.length
      ? `${range(first + 1, first + visible.length)} of ${shown(found.length)}`
      : "Nothing matches";
    previous.disabled = page === 0;
    next.disabled = first + pageSize >= found.length;
    previous.hidden = next.hidden = found.length <= pageSize;
  }

  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  place.replaceChildren(
    element("div", { className: "controls", hidden: rows.length === 1 }, search),
    element("div", { className: "scroll" }, table),
    element("div", { className: "pager" }, position, previous, next),
  );
  turnTo(0);
}
