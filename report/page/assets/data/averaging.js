// A group's mean curve from its runs' series, for the choices that a report file has no finished curve of.
// It follows sql/statistics/group_curves.sql, and a test compares the two.

import { onAxis } from "page/data/axes.js";

const MOST_BINS = 200;

export const isOfGroup = (curve, { group }) => curve.group.every((part, index) => part === group[index]);

function roundWidth(span, finest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span / MOST_BINS, finest)));
  return [1, 2, 5, 10, 20].map((digit) => digit * power).find((width) => width * MOST_BINS >= span);
}

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Return [bin, value] for each bin from a run's first to its last. An empty one lies on the line between its neighbours. */
function binned({ x, value }, width) {
  const indexes = Map.groupBy(x.keys(), (index) => Math.max(1, Math.ceil(x[index] / width)));
  const means = [...indexes].map(([bin, inside]) => [bin, mean(inside.map((index) => value[index]))]);
  return means.flatMap(([bin, own], place) => {
    const [nextBin, next] = means[place + 1] ?? [bin + 1, own];
    return Array.from({ length: nextBin - bin }, (_, step) => [
      bin + step,
      own + ((next - own) * step) / (nextBin - bin),
    ]);
  });
}

/** Runs whose steps count different things are never averaged, so there is a curve for each unit. */
export function meanCurves({ group, run_ids }, allSeries, axis) {
  const runs = allSeries.map((series) => onAxis(series, axis)).filter(Boolean);
  return [...Map.groupBy(runs, (run) => run.unit)].map(([unit, alike]) => {
    const width = roundWidth(Math.max(...alike.map((run) => run.x.at(-1))), unit === "second" ? 0.001 : 1);
    const byBin = Map.groupBy(
      alike.flatMap((run) => binned(run, width)),
      ([bin]) => bin,
    );
    const bins = [...byBin.keys()].sort((a, b) => a - b);
    const values = bins.map((bin) => byBin.get(bin).map(([, value]) => value));
    const caveats = alike.length < run_ids.length ? [`the mean of ${alike.length} of its ${run_ids.length} runs`] : [];
    const curve = { group, unit, size: alike.length, caveats, x: bins.map((bin) => bin * width) };
    const spread = {
      counts: values.map((inBin) => inBin.length),
      lowest: values.map((inBin) => Math.min(...inBin)),
      highest: values.map((inBin) => Math.max(...inBin)),
    };
    return { ...curve, value: values.map(mean), ...(alike.length > 1 ? spread : {}) };
  });
}
