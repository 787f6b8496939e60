// Small pieces that screens share. A control shows what the address says, and changes only the address.

import { element } from "page/base/dom.js";
import { view } from "page/base/view.js";
import { environmentCode } from "page/data/scope.js";

export const muted = (...children) => element("p", { className: "muted" }, children);
export const empty = (...children) => element("p", { className: "empty" }, children);
export const loading = () => element("p", { className: "empty loading" }, "Loading…");
export const warning = (text) => text && element("span", { className: "warning" }, text);
export const button = (text, onclick, more = {}) => element("button", { type: "button", onclick, ...more }, text);
export const controls = (key, ...children) => element("div", { key, className: "controls" }, children);
export const link = (changes, ...children) => element("a", { href: view.href(changes) }, children);
export const section = (title, ...children) => element("section", { key: title }, element("h2", {}, title), children);

export function caveatList(texts) {
  return (
    texts.length > 0 &&
    element(
      "ul",
      { key: "caveats", className: "caveats" },
      texts.map((text) => element("li", {}, text)),
    )
  );
}

/** `options` are pairs of a value and its text. A value from a link that is not among them is offered too. */
export function select(label, options, chosen, onChoice) {
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  const items = all.map(([value, text]) => element("option", { value, selected: value === chosen }, text));
  const onchange = (event) => onChoice(event.target.value);
  return element(
    "label",
    { key: label },
    element("span", {}, label),
    element("select", { ariaLabel: label, onchange }, items),
  );
}

export function checkbox(label, name) {
  const onchange = (event) => view.go({ [name]: event.target.checked && 1 });
  return element(
    "label",
    { key: label },
    element("input", { type: "checkbox", checked: Boolean(view.get(name)), onchange }),
    label,
  );
}

/** `alsoClears` names what a new search makes void, such as the page of a table. */
export function searchBox(label, name, alsoClears) {
  const oninput = (event) => view.adjust({ [name]: event.target.value, [alsoClears]: null });
  return element("input", {
    type: "search",
    placeholder: label,
    ariaLabel: label,
    value: view.get(name) ?? "",
    oninput,
  });
}

export function groupingSelect({ ask }) {
  const keys = ["variant", "algorithm", ...(ask({ ask: "keys" }) ?? [])];
  return select(
    "Group by",
    keys.map((key) => [key, key]),
    grouping(),
    (by) => view.go({ by, group: null, members: null }),
  );
}

export const grouping = () => view.get("by") ?? "variant";

/** Nothing that was chosen on one run's page holds on another's. */
export function runLink(runId, text) {
  const cleared = ["metrics.search", "charts", "settings.search", "settings.page", "checkpoints.page", "run.zoom"];
  return link({ screen: "run", id: runId, ...Object.fromEntries(cleared.map((name) => [name, null])) }, text);
}

/** Leads to the group's runs, or straight to its only one. */
export function groupLink({ environment, run_ids }, text) {
  if (run_ids.length === 1) return runLink(run_ids[0], text);
  const wanted = { screen: "runs", environment: environmentCode(environment), members: run_ids[0] };
  return link({ ...wanted, "runs.search": null, "runs.page": null }, text);
}

export const unreadableMark = (run) => run.unreadable > 0 && element("span", { className: "error" }, "unreadable file");
