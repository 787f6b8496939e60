// The values under the pointer.

import { element } from "page/base/dom.js";
import { counted, range, shown, unitWord } from "page/base/format.js";
import { swatch } from "page/chart/colors.js";

const MOST_ROWS = 10;
const REACH_PIXELS = 8;

/** Return the index of the line's point nearest a pixel, or null if the line does not get there. */
function nearestPoint(line, across, pixel) {
  const distance = (index) => Math.abs(across.toPixel(line.x[index]) - pixel);
  const indexes = [...line.x.keys()].filter((index) => line.value[index] !== null);
  const isBeside =
    pixel < across.toPixel(line.x[0]) - REACH_PIXELS || pixel > across.toPixel(line.x.at(-1)) + REACH_PIXELS;
  return isBeside || !indexes.length ? null : indexes.reduce((a, b) => (distance(b) < distance(a) ? b : a));
}

/** `place` is the point's x in words, unless all rows have the same. */
function row(line, index, place) {
  const band = line.rawBand?.map((edge) => edge[index]) ?? [null];
  const facts = [
    shown(line.value[index]) !== shown(line.raw[index]) && `smoothed ${shown(line.value[index])}`,
    band[0] !== null && range(...band),
    line.counts && counted(line.counts[index], "run"),
    place,
  ];
  return element(
    "tr",
    {},
    element("td", {}, swatch(line.color)),
    element("td", { className: "name" }, line.label),
    element("td", { className: "number" }, element("b", {}, shown(line.raw[index]))),
    element("td", { className: "muted" }, facts.filter(Boolean).join(" · ")),
  );
}

/** Of many lines, those nearest the pointer are listed. */
export function readout({ lines, across, up }, chart, x, y) {
  const points = lines
    .map((line) => ({ line, index: nearestPoint(line, across, x) }))
    .filter(({ index }) => index !== null);
  const value = ({ line, index }) => line.value[index];
  const distance = (point) => Math.abs(up.toPixel(value(point)) - y);
  const listed = points.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_ROWS);
  const marks = chart.marks.filter((mark) => Math.abs(across.toPixel(mark.x) - x) <= REACH_PIXELS).slice(0, 3);
  const placeOf = ({ line, index }) => `${unitWord(chart.unit)} ${shown(line.x[index])}`;
  const isOnePlace = new Set(listed.map(placeOf)).size === 1;
  const rows = listed
    .sort((a, b) => b.line.raw[b.index] - a.line.raw[a.index])
    .map((point) => row(point.line, point.index, !isOnePlace && placeOf(point)));
  return [
    isOnePlace && element("small", {}, placeOf(listed[0])),
    rows.length > 0 && element("table", {}, rows),
    ...marks.map((mark) => element("p", {}, mark.label)),
  ].filter(Boolean);
}
