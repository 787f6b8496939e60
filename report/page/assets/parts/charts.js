// The grid of charts, with the controls that they share.

import { element } from "page/base/dom.js";
import { quantityTitle, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { lineChart } from "page/chart/element.js";
import { saveChart } from "page/chart/save.js";
import { AXES } from "page/data/axes.js";
import { button, checkbox, controls, empty, loading, muted, select } from "page/parts/controls.js";

const FIRST_CHARTS = 12;
const USUAL_SMOOTHING = 3;
const MOST_SMOOTHING = 20;

const chosenAxis = () => (Object.hasOwn(AXES, view.get("axis")) ? view.get("axis") : "steps");
const smoothing = () => Math.max(0, Math.min(MOST_SMOOTHING, view.number("smooth", USUAL_SMOOTHING)));
const endOf = (unit, lines) => Math.max(...lines.filter((line) => line.unit === unit).map((line) => line.x.at(-1)));

/**
 * All charts share one zoom: its range, and the unit and end of the chart where it was made. A chart in another unit shows
 * the same share of its own length.
 */
function zoomOf(name, unit, lines) {
  const [low, high, end, madeIn] = (view.get(name) ?? "").split(",");
  const factor = madeIn === unit ? 1 : endOf(unit, lines) / end;
  const zoom = [low * factor, high * factor];
  return zoom.every(Number.isFinite) && zoom[0] < zoom[1] ? zoom : null;
}

function setZoom(name, range, unit, lines) {
  const end = endOf(unit, lines);
  const showsAll = !range || (range[0] <= 0 && range[1] >= end);
  view.go({
    [name]: showsAll ? null : [...[...range, end].map((value) => Number(value.toPrecision(9))), unit].join(","),
  });
}

export function chartControls(zoomName, ...more) {
  const oninput = (event) => view.adjust({ smooth: event.target.value });
  const slider = element("input", {
    type: "range",
    min: 0,
    max: MOST_SMOOTHING,
    value: String(smoothing()),
    ariaLabel: "Smoothing",
    oninput,
  });
  return controls(
    "chart-controls",
    select("X axis", Object.entries(AXES), chosenAxis(), (axis) => view.go({ axis })),
    element("label", {}, element("span", {}, "Smoothing"), slider, element("output", {}, `${smoothing()}%`)),
    checkbox("Log x", "log-x"),
    checkbox("Log y", "log-y"),
    more,
    button("Reset zoom", () => view.go({ [zoomName]: null }), { key: "reset", disabled: !view.get(zoomName) }),
  );
}

const hasValue = (lines, passes) => lines.some((line) => line.value.some((one) => one !== null && passes(one)));

/** A negative reward keeps its chart when Log y is ticked for a loss beside it. */
const hasLogY = (lines) => Boolean(view.get("log-y")) && hasValue(lines, (one) => one > 0);

function logNotes({ lines, logY }) {
  if (!view.get("log-y") || !hasValue(lines, (one) => one <= 0)) return [];
  return [logY ? "A log axis leaves out values of 0 or less." : "No value is above 0, so the y axis is linear."];
}

function figure(chart, { subject, zoomName }, notes) {
  const all = [...notes, ...logNotes(chart)];
  const saved = chart.smoothing ? [`Smoothed over ${chart.smoothing}% of each line's length in view.`, ...all] : all;
  const save = (format) =>
    button(format.toUpperCase(), () => saveChart(chart, `${chart.title} · ${subject}`, saved, format), {
      className: "quiet",
      ariaLabel: `Save ${chart.title} as ${format.toUpperCase()}`,
    });
  return element(
    "figure",
    { key: chart.unit },
    element("figcaption", {}, element("h3", {}, chart.title), save("svg"), save("png")),
    lineChart(chart, (range) => setZoom(zoomName, range, chart.unit, chart.lines)),
    all.length > 0 && muted(all.join(" ")),
  );
}

/** Lines whose steps count different things get a chart each. While new lines load, the old ones stay. */
function panel(quantity, grid) {
  const title = quantityTitle(quantity);
  const found = grid.linesOf(quantity, chosenAxis(), (unit, lines) => zoomOf(grid.zoomName, unit, lines));
  const card = (...children) =>
    element("div", { key: quantity, className: "panel", keep: !found, ariaBusy: String(!found) }, children);
  if (!found) return card(element("h3", {}, title), loading());
  if (!found.lines.length) return card(element("h3", {}, title), empty(found.notes.join(" ")));
  const byUnit = [...Map.groupBy(found.lines, (line) => line.unit)];
  const options = { smoothing: smoothing(), logX: Boolean(view.get("log-x")) };
  return card(
    byUnit.map(([unit, lines], index) => {
      const marks = grid.marksOf?.(quantity, unit) ?? [];
      const chart = {
        title,
        unit,
        lines,
        marks,
        logY: hasLogY(lines),
        zoom: zoomOf(grid.zoomName, unit, lines),
        ...options,
      };
      const parted = byUnit.length > 1 ? ["These runs count different steps, so each kind has its own chart."] : [];
      return figure(chart, grid, index === byUnit.length - 1 ? [...parted, ...found.notes] : []);
    }),
  );
}

/** `grid` is {subject, zoomName, linesOf, marksOf}. The subject joins a saved chart's title. */
export function chartGrid(quantities, grid) {
  const count = view.number("charts", FIRST_CHARTS);
  const more = () => view.adjust({ charts: count + FIRST_CHARTS });
  return [
    element(
      "div",
      { key: "grid", className: "grid" },
      quantities.slice(0, count).map((quantity) => panel(quantity, grid)),
    ),
    quantities.length > count && controls("more", button(`More of the ${shown(quantities.length)} charts`, more)),
  ];
}
