// Placing a run's series on the chosen axis.

/** The columns that serve each axis, the best first. */
const COLUMNS = {
  steps: ["steps", "logged", "episodes", "seconds"],
  logged: ["logged", "steps", "episodes"],
  episodes: ["episodes"],
  seconds: ["seconds"],
};
const UNITS = { steps: "env_step", episodes: "episode", seconds: "second" };
const placed = new WeakMap();

export const AXES = { steps: "Steps", episodes: "Episodes", seconds: "Wall time", logged: "Steps as logged" };

/** Return {column, unit, x, value} in order of x, or null if the series has no place on this axis. */
export function onAxis(series, axis) {
  const column = COLUMNS[axis].find((name) => series[name]);
  return column ? onColumn(series, column) : null;
}

export function onColumn(series, column) {
  if (!placed.has(series)) placed.set(series, {});
  const known = placed.get(series);
  if (!known[column]) {
    const x = series[column] ?? [];
    const order = [...x.keys()].filter((index) => x[index] !== null).sort((a, b) => x[a] - x[b]);
    const unit = UNITS[column] ?? series.unit ?? "unknown";
    known[column] = {
      column,
      unit,
      x: order.map((index) => x[index]),
      value: order.map((index) => series.value[index]),
    };
  }
  return known[column];
}
