// What a chart shows of its lines: the part within the zoom, smoothed, and the limits of both axes.

import { extent, widened } from "page/chart/scale.js";

/** How far bands and unsmoothed values may widen the y axis, as a share of the lines' own span. */
const BAND_ROOM = 0.3;

/** Each value becomes the mean of those within half a window of it. Sums start anew, so a spike spoils no later value. */
function smoothed(x, values, window) {
  if (!window || !values) return values;
  let first = 0;
  return values.map((own, index) => {
    if (own === null) return null;
    while (x[first] < x[index] - window / 2) first += 1;
    let [sum, count] = [0, 0];
    for (let near = first; x[near] <= x[index] + window / 2; near += 1) {
      if (values[near] !== null) [sum, count] = [sum + values[near], count + 1];
    }
    return sum / count;
  });
}

/** Keep the points in view, and one more on each side so that the line reaches the frame. */
function inView(line, [low, high], smoothing) {
  const first = Math.max(
    0,
    line.x.findLastIndex((x) => x < low),
  );
  const last = line.x.findIndex((x) => x > high);
  const cut = (values) => values?.slice(first, last < 0 ? undefined : last + 1);
  const x = cut(line.x);
  const window = (smoothing / 100) * (Math.min(high, x.at(-1)) - Math.max(low, x[0]));
  const [value, bandLow, bandHigh] = [line.value, line.low, line.high].map((values) =>
    smoothed(x, cut(values), Math.max(0, window)),
  );
  return {
    ...line,
    x,
    raw: cut(line.value),
    rawBand: line.low && [cut(line.low), cut(line.high)],
    value,
    low: bandLow,
    high: bandHigh,
    counts: cut(line.counts),
  };
}

function horizontalLimits({ lines, marks, zoom, logX }) {
  if (zoom && (!logX || zoom[0] > 0)) return zoom;
  const whole = extent([...lines.map((line) => line.x), marks.map((mark) => mark.x)], logX) ?? [1, 1];
  const limits = [logX ? whole[0] : Math.min(0, whole[0]), zoom?.[1] ?? whole[1]];
  return limits[0] < limits[1] ? limits : widened([limits[0], limits[0]], 0, logX);
}

function verticalLimits(lines, marks, [low, high], logY) {
  const within = (line, name) => line[name]?.filter((_, index) => line.x[index] >= low && line.x[index] <= high);
  const marked = marks.filter((mark) => mark.x >= low && mark.x <= high).map((mark) => mark.value);
  const own =
    extent([...lines.map((line) => within(line, "value")), marked], logY) ??
    extent(
      lines.map((line) => line.value),
      logY,
    );
  if (!own) return [1, 10];
  const allowed = widened(own, BAND_ROOM, logY);
  const all = extent([own, ...lines.flatMap((line) => ["raw", "low", "high"].map((name) => within(line, name)))], logY);
  return widened([Math.max(all[0], allowed[0]), Math.min(all[1], allowed[1])], 0.04, logY);
}

export function shapeOf(chart) {
  const horizontal = horizontalLimits(chart);
  const lines = chart.lines.map((line) => inView(line, horizontal, chart.smoothing));
  return { lines, horizontal, vertical: verticalLimits(lines, chart.marks, horizontal, chart.logY) };
}
