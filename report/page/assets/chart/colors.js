// The figures' palette. In the dark theme its darkest colours are made lighter.

import { svgElement } from "page/base/dom.js";

const PALETTE = document.body.dataset.palette.split(" ");
const DASHES = ["none", "7 3", "7 3 2 3"];

PALETTE.forEach((color, index) => {
  const inBothThemes = `light-dark(${color}, oklch(from ${color} max(l, ${index === 6 ? 0.95 : 0.57}) c h))`;
  document.documentElement.style.setProperty(`--line-${index}`, inBothThemes);
});

export const COLOR_COUNT = PALETTE.length;
export const ON_SCREEN = {
  text: "var(--muted)",
  grid: "var(--grid)",
  line: (color) => `var(--line-${color % COLOR_COUNT})`,
};
export const ON_PAPER = { text: "#1c2430", grid: "#e3e6ea", line: (color) => PALETTE[color % COLOR_COUNT] };
export const dashOf = (color) => DASHES[Math.floor(color / COLOR_COUNT) % DASHES.length];

/** Each item keeps its own colour unless an earlier one has it. Once all are taken, they are used again with dashes. */
export function withDistinctColors(items) {
  const preferred = items.map((item) => item.color % COLOR_COUNT);
  const taken = new Set(preferred);
  let spare = 0;
  return items.map((item, index) => {
    if (preferred.indexOf(preferred[index]) === index) return { ...item, color: preferred[index] };
    while (taken.has(spare)) spare += 1;
    taken.add(spare);
    return { ...item, color: spare };
  });
}

export const strokeOf = (color, theme) => ({
  stroke: theme.line(color),
  "stroke-dasharray": dashOf(color),
  fill: "none",
});

export function swatch(color) {
  const line = svgElement("path", { d: "M0 5H20", "stroke-width": 4, ...strokeOf(color, ON_SCREEN) });
  return svgElement("svg", { class: "swatch", width: 20, height: 10, "aria-hidden": true }, line);
}
