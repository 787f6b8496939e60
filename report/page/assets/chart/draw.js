// A chart as SVG, the same on screen and in a saved file.
//
// A chart is {title, unit, lines, marks, zoom, smoothing, logX, logY}. A line is {label, color, x, value}, and a mean
// also has {size, counts, low, high}. A null value is a gap. A mark is {x, value, label, isBest}.

import { svgElement } from "page/base/dom.js";
import { unitTitle } from "page/base/format.js";
import { strokeOf } from "page/chart/colors.js";
import { makeScale } from "page/chart/scale.js";
import { shapeOf } from "page/chart/shape.js";

const MARGIN = { top: 8, right: 16, bottom: 38 };
const LETTER_WIDTH = 7;
const FAR = 1e5;
const STAR = "l2.4 5.7 6.2.5-4.7 4.1 1.4 6-5.3-3.2-5.3 3.2 1.4-6-4.7-4.1 6.2-.5z";
let frameCount = 0;

export const FONT = { "font-family": "system-ui, Helvetica, Arial, sans-serif", "font-size": 12 };

function horizontalTitle(unit, end) {
  if (unit !== "second") return [unitTitle(unit), 1];
  const [name, factor] = end > 10800 ? ["hours", 3600] : end > 180 ? ["minutes", 60] : ["seconds", 1];
  return [`${unitTitle(unit)} (${name})`, factor];
}

function axes(across, up, title, theme) {
  const text = (words, x, y, anchor) => svgElement("text", { x, y, fill: theme.text, "text-anchor": anchor }, words);
  const rule = (d) => svgElement("path", { d, stroke: theme.grid, fill: "none" });
  return [
    across.ticks(85).map(({ value, text: words }) => {
      const x = across.toPixel(value);
      return [rule(`M${x} ${up.start}V${up.end}`), text(words, x, up.start + 16, "middle")];
    }),
    up.ticks(36).map(({ value, text: words }) => {
      const y = up.toPixel(value);
      return [rule(`M${across.start} ${y}H${across.end}`), text(words, across.start - 6, y + 4, "end")];
    }),
    rule(`M${across.start} ${up.end}V${up.start}H${across.end}`),
    text(title, (across.start + across.end) / 2, up.start + 34, "middle"),
  ];
}

/** Return the stretches of neighbouring indexes that pass a test. */
function stretches(length, passes) {
  const found = [[]];
  for (let index = 0; index < length; index += 1) {
    if (passes(index)) found.at(-1).push(index);
    else if (found.at(-1).length) found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

function lineShapes(line, across, up, theme, bandOpacity) {
  const pixel = (scale, value) => Math.max(-FAR, Math.min(FAR, scale.toPixel(value) || FAR)).toFixed(1);
  const point = (values) => (index) => `${pixel(across, line.x[index])} ${pixel(up, values[index])}`;
  const has = (values, index) =>
    values[index] !== null && Number.isFinite(across.toPixel(line.x[index]) + up.toPixel(values[index]));
  const outline = (values, passes = () => true) =>
    stretches(line.x.length, (index) => has(values, index) && passes(index))
      .map((stretch) => `M${stretch.map(point(values)).join("L")}`)
      .join("");
  const stroke = { ...strokeOf(line.color, theme), "stroke-linejoin": "round" };
  const isWhole = (index) => !(line.counts?.[index] < line.size);

  const band = stretches(line.low ? line.x.length : 0, (index) => line.low[index] !== null && has(line.value, index))
    .map((stretch) => `M${[...stretch.map(point(line.high)), ...stretch.toReversed().map(point(line.low))].join("L")}z`)
    .join("");
  const isSmoothed = line.value.some((value, index) => value !== line.raw[index]);
  const isAlone = (index) => (line.value[index - 1] ?? null) === null && (line.value[index + 1] ?? null) === null;
  const dots = [...line.x.keys()].filter((index) => has(line.value, index) && (line.x.length <= 25 || isAlone(index)));
  const partial = outline(line.value, (index) => ![index - 1, index, index + 1].every(isWhole));
  return {
    behind: [
      band && svgElement("path", { class: "band", d: band, fill: theme.line(line.color), opacity: bandOpacity }),
      isSmoothed && !line.counts && svgElement("path", { d: outline(line.raw), ...stroke, opacity: 0.2 }),
    ],
    before: [
      partial && svgElement("path", { d: partial, ...stroke, "stroke-width": 1.5, "stroke-dasharray": "2 3" }),
      svgElement("path", { class: "line", d: outline(line.value, isWhole), ...stroke, "stroke-width": 1.8 }),
      dots.map((index) => {
        const place = { cx: pixel(across, line.x[index]), cy: pixel(up, line.value[index]) };
        return svgElement("circle", { ...place, r: 2.5, fill: theme.line(line.color) });
      }),
    ],
  };
}

export function markShape(x, y, isBest, theme) {
  const outline = { stroke: theme.text, fill: isBest ? "#ffc400" : "none" };
  return svgElement("path", { d: isBest ? `M${x} ${y - 9}${STAR}` : `M${x} ${y - 4}l4 4-4 4-4-4z`, ...outline });
}

/** Return the drawing, with the scales and the lines as they were drawn. */
export function drawChart(chart, width, height, theme) {
  const { lines, horizontal, vertical } = shapeOf(chart);
  const [title, factor] = horizontalTitle(chart.unit, horizontal[1]);
  const up = makeScale(vertical, [height - MARGIN.bottom, MARGIN.top], chart.logY);
  const left = 12 + LETTER_WIDTH * Math.max(3, ...up.ticks(36).map((tick) => tick.text.length));
  const across = makeScale(horizontal, [left, width - MARGIN.right], chart.logX, factor);

  frameCount += 1;
  const frame = svgElement("rect", { x: left - 3, y: up.end, width: across.end - left + 6, height: up.start - up.end });
  const bandOpacity = lines.filter((line) => line.low).length > 3 ? 0.08 : 0.16;
  const shapes = lines.map((line) => lineShapes(line, across, up, theme, bandOpacity)).reverse();
  const marks = chart.marks
    .map((mark) => [across.toPixel(mark.x), up.toPixel(mark.value), mark.isBest])
    .filter(([x, y]) => x >= across.start && x <= across.end + 1 && Number.isFinite(y));
  const drawing = svgElement(
    "svg",
    { width, height, ...FONT },
    svgElement("clipPath", { id: `frame-${frameCount}` }, frame),
    axes(across, up, title, theme),
    svgElement(
      "g",
      { "clip-path": `url(#frame-${frameCount})` },
      shapes.map(({ behind }) => behind),
      shapes.map(({ before }) => before),
    ),
    marks.map((mark) => markShape(...mark, theme)),
  );
  return { drawing, across, up, lines };
}
