// A searchable list of things to tick: runs, groups or metrics.

import { element } from "page/base/dom.js";
import { matcher, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { swatch } from "page/chart/colors.js";
import { button, controls, muted, searchBox } from "page/parts/controls.js";

const FIRST_ROWS = 50;
export const MOST_TICKED = 200;

export const toggled = (keys, key) => (keys.includes(key) ? keys.filter((one) => one !== key) : [...keys, key]);

/**
 * The address lists the ticked keys under `name`. An item is {key, label, keywords, link, note}. `ticked` are those that
 * are ticked now, with a colour if they have a line. `usual` names the page's own choice.
 */
export function checklist({ name, noun, items, ticked, usual }) {
  const keys = ticked.map((item) => item.key);
  const colors = new Map(ticked.map((item) => [item.key, item.color]));
  const fits = matcher(view.get(`${name}.search`));
  const found = items.filter((item) => fits(`${item.label} ${item.keywords ?? ""}`));
  const count = view.number(`${name}.rows`, FIRST_ROWS);
  const choose = (chosen) => view.go({ [name]: chosen });

  function row({ key, label, link, note }) {
    const box = element("input", {
      type: "checkbox",
      checked: colors.has(key),
      ariaLabel: label,
      onchange: () => choose(toggled(keys, key)),
    });
    return element(
      "li",
      {},
      element("label", { className: link ? "box" : "name" }, box, !link && label),
      link && element("span", { className: "key" }, colors.has(key) && swatch(colors.get(key))),
      link && element("span", { className: "name" }, link(), note && element("small", {}, note())),
      button("only this", () => choose([key]), { className: "quiet", ariaLabel: `Only ${label}` }),
    );
  }

  const all = found.slice(0, MOST_TICKED).map((item) => item.key);
  return element(
    "div",
    { key: name, id: `${name}-list`, className: "checklist" },
    searchBox(`Search ${noun}`, `${name}.search`, `${name}.rows`),
    controls(
      "choices",
      button(all.length < found.length ? `First ${all.length}` : "All", () => choose(all)),
      button("None", () => choose([])),
      button(usual, () => choose(null)),
    ),
    element(
      "ul",
      { key: "items" },
      found.slice(0, count).map(row),
      found.length > count &&
        element(
          "li",
          {},
          button(`More of the ${shown(found.length)}`, () => view.adjust({ [`${name}.rows`]: count * 3 })),
        ),
    ),
    !found.length && muted(items.length ? "Nothing matches." : `No ${noun}.`),
  );
}
