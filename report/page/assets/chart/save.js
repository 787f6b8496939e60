// A chart as a picture file, with its title, its legend and its notes.

import { element, svgElement } from "page/base/dom.js";
import { bytesOf, download } from "page/base/download.js";
import { ON_PAPER, strokeOf } from "page/chart/colors.js";
import { drawChart, FONT, markShape } from "page/chart/draw.js";

const [WIDTH, PLOT_HEIGHT, TITLE_HEIGHT, ROW_HEIGHT, EDGE] = [860, 400, 40, 18, 16];
const LETTERS_IN_A_ROW = 115;

/** XML cannot hold control characters. */
const printable = (text) => text.replace(/\p{Cc}/gu, " ");
const wrapped = (text) =>
  printable(text).match(new RegExp(`.{1,${LETTERS_IN_A_ROW}}(\\s|$)|.{${LETTERS_IN_A_ROW}}`, "gu")) ?? [""];

function picture(chart, heading, notes) {
  const text = (words, x, y, more) => svgElement("text", { x, y, fill: ON_PAPER.text, ...more }, words);
  const lineKey = (color) => (x, y) =>
    svgElement("path", { d: `M${x} ${y}h24`, "stroke-width": 3, ...strokeOf(color, ON_PAPER) });
  const entries = chart.lines.map(({ label, color }) => [label, lineKey(color)]);
  for (const isBest of new Set(chart.marks.map((mark) => mark.isBest))) {
    entries.push([isBest ? "Best checkpoint" : "Checkpoint", (x, y) => markShape(x + 12, y, isBest, ON_PAPER)]);
  }
  const longest = Math.max(...entries.map(([label]) => label.length));
  const columns = Math.max(1, Math.min(4, Math.floor(LETTERS_IN_A_ROW / (longest + 10))));

  const below = [];
  let y = TITLE_HEIGHT + PLOT_HEIGHT;
  entries.forEach(([label, key], index) => {
    const x = EDGE + ((index % columns) * (WIDTH - 2 * EDGE)) / columns;
    if (index % columns === 0) y += ROW_HEIGHT;
    below.push(
      key(x, y - 4),
      wrapped(label).map((row, number) => text(row, x + 32, y + number * ROW_HEIGHT)),
    );
    y += (wrapped(label).length - 1) * ROW_HEIGHT;
  });
  for (const row of notes.flatMap(wrapped)) {
    y += ROW_HEIGHT;
    below.push(text(row, EDGE, y + 6, { "font-size": 11 }));
  }

  const { drawing } = drawChart(chart, WIDTH, PLOT_HEIGHT, ON_PAPER);
  drawing.setAttribute("y", TITLE_HEIGHT);
  const size = { width: WIDTH, height: y + EDGE + 6 };
  const title = text(printable(heading), EDGE, 26, { "font-size": heading.length > 85 ? 11 : 16, "font-weight": 600 });
  return svgElement("svg", { ...size, ...FONT }, svgElement("rect", { ...size, fill: "white" }), title, drawing, below);
}

export async function saveChart(chart, heading, notes, format) {
  const markup = new XMLSerializer().serializeToString(picture(chart, heading, notes));
  if (format === "svg") return download(heading, "svg", new Blob([markup], { type: "image/svg+xml" }));
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(markup)}` });
  await image.decode();
  const canvas = element("canvas", { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  const bytes = bytesOf(canvas.toDataURL().split(",")[1]); // toBlob would wait for seconds, until the browser is idle
  download(heading, "png", new Blob([bytes], { type: "image/png" }));
}
