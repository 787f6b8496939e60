// The lines of one quantity, for runs or for groups. Both return {lines, notes}, or undefined while they load.

import { listed, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { isOfGroup } from "page/data/averaging.js";
import { onAxis, onColumn } from "page/data/axes.js";
import { seriesPart } from "page/data/embedded.js";
import { grouping } from "page/parts/controls.js";

const FEWEST_FOR_AN_INTERVAL = 5;
/** A gap in a mean has no x, and gets that of the point before. */
const filledPlaces = new WeakMap();

const absent = (why, items) => items.length > 0 && `${why}: ${listed(items.map((item) => item.label))}.`;

/** `windowOf` gives the zoomed range of a unit's chart. A live page loads the points there that were averaged away. */
export function runLines({ ask, isLive, orCut }, runs, quantity, axis, windowOf) {
  const allSeries = ask({ ask: "series", runs: runs.map((run) => run.run_id).sort(), quantity });
  if (!allSeries) return undefined;
  const byRun = new Map(allSeries.map((series) => [series.run_id, series]));
  const logging = runs.filter((run) => byRun.has(run.run_id));
  const whole = logging.flatMap(({ run_id, label, color }) => {
    const series = byRun.get(run_id);
    const placed = onAxis(series, axis);
    const isEstimated = series.estimated && placed?.column === "steps";
    return placed ? [{ ...placed, run_id, label, color, isEstimated, averaged: averagedCount(series) }] : [];
  });

  const lines = whole.map((line) => {
    const window = isLive && line.averaged && windowOf(line.unit, whole);
    if (!window) return line;
    const alike = whole.filter(
      ({ unit, column, averaged }) => averaged && unit === line.unit && column === line.column,
    );
    const detail = ask({
      ask: "series",
      runs: alike.map((one) => one.run_id).sort(),
      quantity,
      window: [line.column, ...window],
    });
    return detail
      ? withDetail(
          line,
          detail.find((series) => series.run_id === line.run_id),
          window,
        )
      : line;
  });

  const drawn = new Set(lines.map((line) => line.run_id));
  const most = Math.max(0, ...lines.map((line) => line.averaged));
  const notes = [
    most > 0 &&
      `Up to ${shown(most)} points are drawn as means of neighbours.${isLive ? " Zoom in for each one." : ""}`,
    absent(
      "Some values are NaN or infinite, and not drawn",
      logging.filter((run) => byRun.get(run.run_id).not_finite),
    ),
    absent(
      "Steps are estimated",
      lines.filter((line) => line.isEstimated),
    ),
    absent(
      "Not recorded on this axis",
      logging.filter((run) => !drawn.has(run.run_id)),
    ),
    absent(
      orCut(seriesPart(quantity), "Not logged, or only NaN"),
      runs.filter((run) => !byRun.has(run.run_id)),
    ),
  ];
  return { lines, notes: notes.filter(Boolean) };
}

const averagedCount = (series) => (series.point_count > series.value.length ? series.point_count : 0);

function withDetail(line, series, [low, high]) {
  const inside = series ? onColumn(series, line.column) : { x: [], value: [] };
  const joined = (name) => [
    ...line[name].filter((_, index) => line.x[index] < low),
    ...inside[name],
    ...line[name].filter((_, index) => line.x[index] > high),
  ];
  return { ...line, x: joined("x"), value: joined("value"), averaged: series ? averagedCount(series) : 0 };
}

/** An interval of a few runs is many times as wide as they differ. So it is only drawn if all groups have enough. */
function bands(curves) {
  const means = curves.filter((curve) => curve.size > 1);
  if (!means.length || view.get("no-bands")) return { of: () => ({}) };
  if (means.some((curve) => !curve.ci_low || curve.size < FEWEST_FOR_AN_INTERVAL)) {
    return {
      of: (curve) => ({ low: curve.lowest, high: curve.highest }),
      note: "Bands reach from the lowest run to the highest.",
    };
  }
  const ofEnough = (curve, edge) =>
    edge?.map((value, index) => (curve.counts[index] >= FEWEST_FOR_AN_INTERVAL - 1 ? value : null));
  return {
    of: (curve) => ({ low: ofEnough(curve, curve.ci_low), high: ofEnough(curve, curve.ci_high) }),
    note: "Bands are 95% intervals of the mean.",
  };
}

/** Say each caveat once, and name the lines unless it holds for all. */
function caveatNotes(lines) {
  return [...new Set(lines.flatMap((line) => line.caveats))].map((caveat) => {
    const having = lines.filter((line) => line.caveats.includes(caveat)).map((line) => line.label);
    return `Caveat${having.length < lines.length ? ` for ${listed(having, 3)}` : ""}: ${caveat}.`;
  });
}

export function groupLines({ ask, orCut }, groups, quantity, axis) {
  const runs = groups.flatMap((group) => group.run_ids).sort();
  const curves = ask({ ask: "means", group_by: grouping(), runs, quantity, axis });
  if (!curves) return undefined;
  const curvesOf = (group) => curves.filter((curve) => isOfGroup(curve, group));
  const band = bands(curves);
  const lines = groups.flatMap((group) =>
    curvesOf(group).map((curve) => {
      if (!filledPlaces.has(curve))
        filledPlaces.set(
          curve,
          curve.x.map((x, index) => x ?? curve.x[index - 1]),
        );
      const { unit, size, counts, value, caveats } = curve;
      return {
        label: group.label,
        color: group.color,
        x: filledPlaces.get(curve),
        unit,
        size,
        counts,
        value,
        caveats,
        ...band.of(curve),
      };
    }),
  );

  const isPartial = lines.some((line) => line.counts?.some((count) => count !== null && count < line.size));
  const lacking = groups.filter((group) => !curvesOf(group).length);
  const notes = [
    band.note,
    isPartial && "Dotted where some runs have no data.",
    ...caveatNotes(lines),
    absent(orCut(seriesPart(quantity), "Not logged, or not on this axis"), lacking),
  ];
  return { lines, notes: notes.filter(Boolean) };
}
