// The runs of the chosen environment, each with a name that tells it from the others.

import { collator, counted, ELO, environmentName, REWARDS } from "page/base/format.js";

export const ALL = "(all)";
const UNKNOWN = "(unknown)";
const scopes = new WeakMap();

/** What the address calls an environment. */
export const environmentCode = (environment) => environment ?? UNKNOWN;

export const hasOnlyTests = (runs) => runs.every((run) => run.mode !== "train");
const contents = (runs) =>
  hasOnlyTests(runs) ? `only ${counted(runs.length, "test run")}` : counted(runs.length, "run");

/** Return {code, name, runs, contents} for each environment, by name. */
export function environmentsOf(runs) {
  return [...Map.groupBy(runs, (run) => run.environment)]
    .map(([name, own]) => ({
      code: environmentCode(name),
      name: environmentName(name),
      runs: own,
      contents: contents(own),
    }))
    .sort((a, b) => (a.code === UNKNOWN) - (b.code === UNKNOWN) || collator.compare(a.name, b.name));
}

/** A live page opens where the latest run is, and a report where most trainings are. */
export function usualEnvironment(runs, isLive) {
  if (isLive) return environmentCode((runs.find((run) => run.status === "running") ?? runs[0]).environment);
  const weight = ({ code, runs }) => (code === UNKNOWN ? 0.5 : runs.filter((run) => !run.left_out).length);
  return environmentsOf(runs).reduce((a, b) => (weight(b) > weight(a) ? b : a)).code;
}

/** Runs of one name get as many of their folders as tell them apart, and failing that their ids. */
function labelsOf(namesakes) {
  if (namesakes.length === 1) return [namesakes[0].name];
  const withFolders = (run, depth) => {
    const ending = run.path.split("/").slice(-depth).join("/");
    return ending.endsWith(run.name) ? ending : `${run.name} (${ending})`;
  };
  const deepest = Math.max(...namesakes.map((run) => run.path.split("/").length));
  for (let depth = 1; depth <= deepest; depth += 1) {
    const labels = namesakes.map((run) => withFolders(run, depth));
    if (new Set(labels).size === labels.length) return labels;
  }
  return namesakes.map((run) => `${withFolders(run, deepest)} ${run.run_id.slice(0, 6)}`);
}

const groupsOf = (runs, keyOf) => [...Map.groupBy(runs, keyOf).values()];

/** Give the runs labels, and colours that count from the oldest, so that a new run changes no other's. */
function dressed(chosen) {
  const runs = chosen.map((run) => ({ ...run }));
  for (const alike of groupsOf(runs, (run) => run.started === null)) {
    for (const [index, run] of alike.toReversed().entries()) run.color = index;
  }
  const remark = (run) => (run.source_state === "overwritten" ? " (overwritten)" : "");
  for (const namesakes of groupsOf(runs, (run) => `${run.environment}\n${run.name}${remark(run)}`)) {
    for (const [index, label] of labelsOf(namesakes).entries()) namesakes[index].label = label + remark(namesakes[0]);
  }
  for (const run of groupsOf(runs, (run) => run.label).flatMap((alike) => (alike.length > 1 ? alike : []))) {
    run.label += ` (${environmentName(run.environment)})`;
  }
  return runs;
}

/** Return {code, environment, has, runs, byId}. The runs are the latest first, and have a `label` and a `color`. */
export function scopeOf(allRuns, code) {
  if (!scopes.has(allRuns)) scopes.set(allRuns, new Map());
  const known = scopes.get(allRuns);
  if (!known.has(code)) {
    const has = (row) => code === ALL || environmentCode(row.environment) === code;
    const runs = dressed(allRuns.filter(has));
    const environment = code === ALL ? undefined : code === UNKNOWN ? null : code;
    known.set(code, { code, environment, has, runs, byId: new Map(runs.map((run) => [run.run_id, run])) });
  }
  return known.get(code);
}

/** Return the rewards that these runs have. In self-play the opponent improves too, so the ELO comes first. */
export function usualQuantities(runs) {
  const rewards = REWARDS.filter((reward) => runs.some((run) => run.rewards.includes(reward)));
  return runs.some((run) => run.has_elo_curve) ? [ELO, ...rewards] : rewards;
}
