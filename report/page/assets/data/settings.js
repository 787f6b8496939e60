// Which settings set runs apart.

import { collator } from "page/base/format.js";

const indexes = new WeakMap();

/** Return a function from a run to its settings, less those that the whole scope shares. Undefined while they load. */
export function settingsOfRuns({ ask, scope }) {
  const rows = ask({ ask: "settings", environment: scope.environment });
  if (!rows) return undefined;
  if (!indexes.has(rows))
    indexes.set(rows, new Map(rows.map((row) => [row.run_id, new Map(Object.entries(row.settings))])));
  const byRun = indexes.get(rows);
  return (run) => byRun.get(run.run_id) ?? new Map();
}

/**
 * Return the keys in which these runs differ, those that most of them have first. `chosen` have several values, and
 * `partial` one value, which some runs lack.
 */
export function differingKeys(runs, settingsOf) {
  const found = new Map();
  for (const [key, value] of runs.flatMap((run) => [...settingsOf(run)])) {
    const known = found.get(key) ?? { key, count: 0, value, varies: false };
    found.set(key, Object.assign(known, { count: known.count + 1, varies: known.varies || value !== known.value }));
  }
  const keys = [...found.values()].sort((a, b) => b.count - a.count || collator.compare(a.key, b.key));
  return {
    chosen: keys.filter(({ varies }) => varies).map(({ key }) => key),
    partial: keys.filter(({ varies, count }) => !varies && count < runs.length).map(({ key }) => key),
  };
}
