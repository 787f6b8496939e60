// One run's page.

import { element } from "page/base/dom.js";
import { collator, counted, ELO, environmentName, matcher, quantityTitle, shown, unitWord } from "page/base/format.js";
import { view } from "page/base/view.js";
import { environmentCode, scopeOf, usualQuantities } from "page/data/scope.js";
import { chartControls, chartGrid } from "page/parts/charts.js";
import { caveatList, empty, link, loading, muted, runLink, searchBox, section } from "page/parts/controls.js";
import { runLines } from "page/parts/lines.js";
import { table } from "page/parts/table.js";
import { findingsTable } from "page/screens/health.js";

const SCORE_KINDS = {
  elo: "ELO",
  evaluation: "evaluation reward",
  mean: "mean training reward",
  curve: "training curve",
};
const CHART_OF_SCORE = { elo: ELO, evaluation: "eval", mean: "train", curve: "train" };
const NO_DETAILS = { attributes: [], settings: [], tags: [] };

function duration(seconds) {
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 3600), "h"],
    [Math.floor(whole / 60) % 60, "min"],
    [whole % 60, "s"],
  ];
  return (
    parts
      .filter(([count]) => count)
      .map((part) => part.join(" "))
      .join(" ") || "under 1 s"
  );
}

function facts(run, details, everything) {
  const other = (id) => id && runLink(id, everything().byId.get(id)?.label ?? id);
  const lessons = details.attributes
    .filter(([kind]) => kind === "curriculum")
    .map(([, name, lesson]) => `${name} reached lesson ${lesson ?? "?"}`);
  const steps = run.total_steps !== null && `${details.total_steps_estimated ? "about " : ""}${shown(run.total_steps)}`;
  const known = {
    ELO: run.elo,
    [run.mode === "train" ? "Final reward" : "Mean test reward"]: run.score,
    "Best single reward": details.best_reward,
    Steps: steps && details.step_budget ? `${steps} of ${shown(details.step_budget)}` : steps,
    Environment: link(
      { screen: "runs", environment: environmentCode(run.environment), members: null },
      environmentName(run.environment),
    ),
    Algorithm: run.algorithm,
    Trainer: [run.framework, details.framework_version].filter(Boolean).join(" "),
    Seed: run.seed,
    Status: [run.status, run.source_state === "missing" && "files gone", run.left_out].filter(Boolean).join(", "),
    "Started (UTC)": run.started,
    Took: typeof details.duration_seconds === "number" && duration(details.duration_seconds),
    Lessons: lessons.join(", "),
    Labels: Object.entries(run.labels ?? {})
      .map(([key, value]) => `${key}=${value}`)
      .join(", "),
    "Started from": other(details.parent_run_id),
    "Copy of": other(details.duplicate_of),
    "Part of": other(details.part_of),
    "Guessed from names": details.inferred?.replaceAll(",", ", "),
    Path: run.path,
    Id: run.run_id,
  };
  const stated = Object.entries(known).filter(([, value]) => value || value === 0);
  return element(
    "dl",
    { className: "facts" },
    stated.map(([name, value]) =>
      element(
        "div",
        { className: String(value).length > 30 && typeof value === "string" ? "broad" : "" },
        element("dt", {}, name),
        element("dd", {}, shown(value)),
      ),
    ),
  );
}

/** A checkpoint is marked on the chart of its own kind of score, or on the reward's if the run has no such chart. */
function marks(checkpoints, quantities, quantity, unit) {
  const chartOf = (save) =>
    quantities.includes(CHART_OF_SCORE[save.score_kind]) ? CHART_OF_SCORE[save.score_kind] : "train";
  return checkpoints.flatMap((save) => {
    const x = unit === "env_step" ? save.env_step : unit === save.step_unit ? save.step : null;
    if (x === null || save.score === null || save.is_replaced || chartOf(save) !== quantity) return [];
    const label = `${save.is_best ? "Best checkpoint" : "Checkpoint"}: ${SCORE_KINDS[save.score_kind]} ${shown(save.score)}`;
    return [{ x, value: save.score, isBest: save.is_best, label }];
  });
}

function metrics(context, run, details, checkpoints) {
  const tags = details.tags.map((tag) => `tag:${tag}`).sort(collator.compare);
  const lessons = tags.filter((tag) => tag.startsWith("tag:Environment/Lesson"));
  const quantities = [...new Set([...usualQuantities([run]), ...lessons, ...tags])];
  if (!quantities.length) return empty("It logged no finite number.");
  const fits = matcher(view.get("metrics.search"));
  const found = quantities.filter((quantity) => fits(quantityTitle(quantity)));
  const grid = {
    subject: run.label,
    zoomName: "run.zoom",
    linesOf: (...wanted) => runLines(context, [{ ...run, color: 0 }], ...wanted),
    marksOf: (...chart) => marks(checkpoints, quantities, ...chart),
  };
  const search = searchBox(`Search ${counted(quantities.length, "metric")}`, "metrics.search", "charts");
  return [chartControls("run.zoom", search), found.length ? chartGrid(found, grid) : empty("Nothing matches.")];
}

function checkpointTable({ orCut }, run, checkpoints) {
  const remarks = (save) => [
    save.is_best && save.run_id === run.run_id && "best",
    save.is_final && "final",
    save.is_replaced && "of a replaced attempt",
    save.file_exists === false && "file not found",
  ];
  const columns = [
    { title: "Step", kind: "number", value: (save) => save.step },
    { title: "Score", kind: "number", value: (save) => save.score, render: (save) => shown(save.score ?? "no score") },
    { title: "Remarks", value: (save) => remarks(save).filter(Boolean).join(", ") },
    { title: "Scored by", kind: "short", value: (save) => SCORE_KINDS[save.score_kind] },
    { title: "Step counts", kind: "short", value: (save) => save.step_unit && `${unitWord(save.step_unit)}s` },
    { title: "File", kind: "wide", value: (save) => save.path },
    { title: "Bytes", kind: "number", value: (save) => save.bytes },
  ];
  const isBest = checkpoints.some((save) => save.is_best);
  return [
    isBest && muted("The best comes first. A star marks it on the curve, and diamonds mark the others."),
    caveatList(checkpoints.filter((save) => save.run_id === run.run_id && save.caveat).map((save) => save.caveat)),
    table("checkpoints", checkpoints, columns, `${orCut("checkpoints", "No checkpoints")}.`),
  ];
}

function settingsTable(settings) {
  const columns = [
    { title: "Setting", kind: "key", value: ([key]) => key },
    { title: "Value", kind: "long", value: ([, value]) => value },
    { title: "Remark", value: ([, , incidental]) => (incidental === "true" ? "incidental" : "") },
  ];
  return table("settings", settings, columns, "It recorded no settings.");
}

function attributeTable(attributes) {
  const columns = ["Kind", "Name", "Value"].map((title, index) => ({
    title,
    kind: index ? "long" : "short",
    value: (row) => row[index],
  }));
  return table("facts", attributes, columns);
}

export function runScreen(context) {
  const { ask, runs, everything } = context;
  const id = view.get("id");
  const listedRun = runs.find((one) => one.run_id === id);
  if (!listedRun) return empty("There is no such run. ", link({ screen: "runs", id: null }, "See all runs."));
  const run = scopeOf(runs, environmentCode(listedRun.environment)).byId.get(id);
  const [found, checkpoints, findings] = [
    ask({ ask: "details", run: id }),
    ask({ ask: "checkpoints", run: id }),
    ask({ ask: "findings" }),
  ];
  if (!found) return loading();
  const details = found[0] ?? NO_DETAILS;
  const own = findings?.filter((row) => row.run_id === id);
  return [
    section(
      run.label,
      !found.length && caveatList(["This file had no room for the rest of this run's page."]),
      facts(run, details, everything),
    ),
    section("Findings", own ? findingsTable(own, null, `${context.orCut("findings", "No findings")}.`) : loading()),
    section("Metrics", metrics(context, run, details, checkpoints ?? [])),
    section("Checkpoints", checkpoints ? checkpointTable(context, run, checkpoints) : loading()),
    section("Settings", settingsTable(details.settings)),
    details.attributes.length > 0 && section("Other facts", attributeTable(details.attributes)),
  ];
}
