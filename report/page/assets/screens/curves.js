// Curves: the ticked runs or groups, in a chart for each ticked metric.

import { element, wideScreen } from "page/base/dom.js";
import { collator, counted, ELO, environmentName, quantityTitle, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { COLOR_COUNT, swatch, withDistinctColors } from "page/chart/colors.js";
import { ALL, hasOnlyTests, usualQuantities } from "page/data/scope.js";
import { differingKeys, settingsOfRuns } from "page/data/settings.js";
import { chartControls, chartGrid } from "page/parts/charts.js";
import { checklist, MOST_TICKED } from "page/parts/checklist.js";
import {
  button,
  checkbox,
  controls,
  empty,
  grouping,
  groupingSelect,
  groupLink,
  loading,
  muted,
  runLink,
  section,
  unreadableMark,
} from "page/parts/controls.js";
import { groupLines, runLines } from "page/parts/lines.js";
import { table } from "page/parts/table.js";

const METRICS_WITHOUT_A_REWARD = 6;

/**
 * Return the items that the address lists under a name, or else the usual ones. It lists a group by any one of its runs,
 * since a new run can change the names of the groups.
 */
function tickedAmong(items, name, usual) {
  const keys = view.list(name);
  if (!keys) return usual;
  const byKey = new Map(items.flatMap((item) => (item.run_ids ?? [item.key]).map((key) => [key, item])));
  return [...new Set(keys.flatMap((key) => byKey.get(key) ?? []))].slice(0, MOST_TICKED);
}

function runChoice({ scope }) {
  const items = scope.runs.map((run) => ({
    ...run,
    key: run.run_id,
    keywords: `${run.path} ${run.algorithm ?? ""} ${Object.values(run.labels ?? {}).join(" ")}`,
    link: () => runLink(run.run_id, run.label),
    note: () => [
      [
        run.algorithm,
        run.status === "running" && "running",
        run.source_state === "missing" && "files gone",
        run.left_out,
      ]
        .filter(Boolean)
        .join(" · "),
      " ",
      unreadableMark(run),
    ],
  }));
  const trainings = items.filter((run) => !run.left_out);
  const runningFirst = (trainings.length ? trainings : items).toSorted(
    (a, b) => (b.status === "running") - (a.status === "running"),
  );
  const ticked = withDistinctColors(tickedAmong(items, "run", runningFirst.slice(0, COLOR_COUNT)));
  return { name: "run", noun: "runs", usual: "Latest", items, ticked, runs: ticked };
}

function groupChoice({ ask, scope }) {
  const groups = ask({ ask: "groups", group_by: grouping() });
  if (!groups) return undefined;
  const items = groups.filter(scope.has).map((group) => {
    const label = scope.code === ALL ? `${group.method} (${environmentName(group.environment)})` : group.method;
    const note = () => `${counted(group.run_ids.length, "run")} · ${shown(group.score)}`;
    return { ...group, key: group.run_ids[0], label, link: () => groupLink(group, label), note };
  });
  const ticked = withDistinctColors(tickedAmong(items, "group", items.slice(0, COLOR_COUNT)));
  const runs = ticked.flatMap((group) => group.run_ids).flatMap((id) => scope.byId.get(id) ?? []);
  return { name: "group", noun: "groups", usual: "Best", items, ticked, runs };
}

/** A live page opens with named runs. A report opens with groups, where there are repeats to average. */
function showsGroups({ ask, isLive, scope }) {
  if (view.get("show") || isLive) return view.get("show") === "groups";
  return ask({ ask: "groups", group_by: grouping() })?.some((group) => scope.has(group) && group.run_ids.length > 1);
}

/** Return the ticked runs, or those of the ticked groups. Undefined while they load. */
export function tickedRuns(context) {
  const isGrouped = showsGroups(context);
  return isGrouped === undefined ? undefined : (isGrouped ? groupChoice : runChoice)(context)?.runs;
}

function metricChoice({ ask, scope }, runs, isGrouped) {
  const tags = [...new Set((ask({ ask: "tags" }) ?? []).filter(scope.has).map((row) => `tag:${row.tag}`))].sort(
    collator.compare,
  );
  const offered = (among) => usualQuantities(among).filter((one) => !(isGrouped && one === "test"));
  const rewards = offered(runs).filter((one) => one !== "test" || !runs.some((run) => run.rewards.includes("train")));
  const chosen = view.list("metric") ?? (rewards.length ? rewards : tags.slice(0, METRICS_WITHOUT_A_REWARD));
  const item = (key) => ({ key, label: quantityTitle(key) });
  const keys = [...new Set([...offered(scope.runs), ...tags, ...chosen])];
  const eloFirst = [...new Set(chosen)].sort((a, b) => (b === ELO) - (a === ELO));
  return { name: "metric", noun: "metrics", usual: "Rewards", items: keys.map(item), ticked: eloFirst.map(item) };
}

function differences(context, runs) {
  const settingsOf = settingsOfRuns(context);
  if (!settingsOf) return loading();
  const { chosen, partial } = differingKeys(runs, settingsOf);
  const columns = runs.map((run) => ({ title: run.label, kind: "value", value: (key) => settingsOf(run).get(key) }));
  const none = `${context.orCut("settings", "No difference is recorded apart from seeds, paths and the like")}.`;
  return table(
    "differences",
    [...chosen, ...partial],
    [{ title: "Setting", kind: "key", value: (key) => key }, ...columns],
    none,
  );
}

function pickers(context, isGrouped, choice, metrics) {
  const tab = (text, show) =>
    button(text, () => view.go({ show }), { ariaPressed: String(isGrouped === (show === "groups")) });
  const folding = (title, { ticked, items }, ...children) =>
    element(
      "details",
      { open: wideScreen.matches },
      element("summary", {}, `${title}: ${shown(ticked.length)} of ${shown(items.length)}`),
      children,
    );
  return element(
    "aside",
    { key: "pickers" },
    controls(
      "show",
      element("div", { className: "switch" }, tab("Runs", "runs"), tab("Groups", "groups")),
      isGrouped && groupingSelect(context),
    ),
    choice && folding(isGrouped ? "Groups" : "Runs", choice, checklist(choice)),
    choice && folding("Metrics", metrics, checklist(metrics)),
  );
}

function charts(context, isGrouped, choice, metrics) {
  if (!choice) return loading();
  if (!choice.items.length)
    return empty("No training run counts here, so there is no group. Choose Runs to see the others.");
  if (!choice.ticked.length) return empty(`Tick some ${choice.noun}.`);
  const legend = choice.ticked.map((item) => {
    const size = isGrouped && item.run_ids.length > 1 && ` (${counted(item.run_ids.length, "run")})`;
    return element("li", {}, swatch(item.color), element("span", {}, item.link(), size));
  });
  const grid = {
    subject: context.scope.code === ALL ? "All environments" : environmentName(context.scope.environment),
    zoomName: "zoom",
    linesOf: (...wanted) => (isGrouped ? groupLines : runLines)(context, choice.ticked, ...wanted),
  };
  return [
    chartControls("zoom", isGrouped && checkbox("No bands", "no-bands")),
    hasOnlyTests(context.scope.runs) &&
      muted("This environment has only test runs. They play a saved model, and learn nothing."),
    element("ul", { key: "legend", className: "legend", ariaLabel: "Legend" }, legend),
    metrics.ticked.length
      ? chartGrid(
          metrics.ticked.map((item) => item.key),
          grid,
        )
      : empty(metrics.items.length ? "Tick some metrics." : "Nothing is logged yet."),
    muted("Drag across a chart to zoom, and double-click to go back. From the keyboard: arrows, + and -, and 0."),
    !isGrouped && choice.ticked.length > 1 && section("Settings that differ", differences(context, choice.ticked)),
  ];
}

export function curvesScreen(context) {
  const isGrouped = showsGroups(context);
  if (isGrouped === undefined) return loading();
  const choice = (isGrouped ? groupChoice : runChoice)(context);
  const metrics = choice && metricChoice(context, choice.runs, isGrouped);
  const main = element("div", { key: "charts" }, charts(context, isGrouped, choice, metrics));
  return element("div", { className: "beside" }, pickers(context, isGrouped, choice, metrics), main);
}
