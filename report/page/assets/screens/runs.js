// The table of runs, with the settings that vary.

import { element } from "page/base/dom.js";
import { collator, counted, environmentName } from "page/base/format.js";
import { view } from "page/base/view.js";
import { ALL } from "page/data/scope.js";
import { differingKeys, settingsOfRuns } from "page/data/settings.js";
import { toggled } from "page/parts/checklist.js";
import {
  button,
  checkbox,
  controls,
  grouping,
  link,
  loading,
  muted,
  runLink,
  section,
  unreadableMark,
  warning,
} from "page/parts/controls.js";
import { table } from "page/parts/table.js";

const FIRST_SETTINGS = 12;

/** Return {runs, method}: all runs, or the group of the run that a link has named. Undefined while the groups load. */
function listedRuns({ ask, scope }) {
  if (!view.get("members")) return { runs: scope.runs };
  const groups = ask({ ask: "groups", group_by: grouping() });
  if (!groups) return undefined;
  const group = groups.find((one) => one.run_ids.includes(view.get("members")));
  if (!group) return { runs: scope.runs };
  const members = new Set(group.run_ids);
  return { runs: scope.runs.filter((run) => members.has(run.run_id)), method: group.method };
}

function factColumns({ ask, scope }, runs, ticked, varying) {
  const findings = Map.groupBy(
    (ask({ ask: "findings" }) ?? []).filter((row) => row.severity !== "info"),
    (row) => row.run_id,
  );
  const health = (run) =>
    [...new Set(findings.get(run.run_id)?.map((row) => row.kind.replaceAll("_", " ")))].join(", ");
  const status = (run) =>
    [run.status, run.source_state === "missing" && "files gone", run.left_out].filter(Boolean).join(", ");
  const field = (title, name, kind, more) => ({ title, kind, value: (run) => run[name], ...more });
  const name = (run) => {
    const onchange = () => view.go({ run: toggled(ticked, run.run_id) });
    const box = element("input", {
      type: "checkbox",
      checked: ticked.includes(run.run_id),
      ariaLabel: `Tick ${run.label}`,
      onchange,
    });
    return element(
      "div",
      { className: "ticked" },
      box,
      element(
        "span",
        {},
        runLink(run.run_id, run.label),
        element("small", {}, unreadableMark(run), " ", warning(health(run))),
      ),
    );
  };
  return [
    field("Run", "label", "run", { render: name }),
    runs.some((run) => run.elo !== null) && field("ELO", "elo", "number"),
    field("Score", "score", "number"),
    field("Steps", "total_steps", "number"),
    {
      title: "Environment",
      kind: "short",
      value: (run) => environmentName(run.environment),
      hidden: scope.code !== ALL,
    },
    field("Algorithm", "algorithm", "short"),
    field("Seed", "seed", "number"),
    { title: "Status", kind: "short", value: status },
    ...varying,
    field("Started (UTC)", "started", "short"),
    field("Trainer", "framework", "short", { hidden: runs.every((run) => run.framework === runs[0].framework) }),
    { title: "Health", value: health, hidden: true },
    field("Path", "path", "long", { hidden: true }),
    field("Id", "run_id", "short", { hidden: true }),
  ];
}

export function runsScreen(context) {
  const listed = listedRuns(context);
  if (!listed) return loading();
  const { runs, method } = listed;
  const settingsOf = settingsOfRuns(context);
  const keys = settingsOf ? differingKeys(runs, settingsOf).chosen : [];
  const labels = [...new Set(runs.flatMap((run) => Object.keys(run.labels ?? {})))].sort(collator.compare);
  const ticked = view.list("run")?.filter((id) => context.scope.byId.has(id)) ?? [];
  const varying = [
    ...labels.map((key) => ({
      title: `${key} (label)`,
      kind: "setting",
      value: (run) => Object.entries(run.labels ?? {}).find(([own]) => own === key)?.[1],
    })),
    ...keys.map((key, index) => ({
      title: key,
      kind: "setting",
      value: (run) => settingsOf(run).get(key),
      hidden: index >= FIRST_SETTINGS && !view.get("all-settings"),
    })),
  ];
  const curves = { screen: "curves", show: "runs", zoom: null };
  return section(
    method ? `Runs of ${method}` : "Runs",
    muted(
      "The score is the mean reward over a training's last tenth, or over a whole test. Each setting that varies has a column. Click a heading to sort.",
    ),
    controls(
      "choices",
      ticked.length
        ? link(curves, `Compare the ${counted(ticked.length, "ticked run")}`)
        : element("span", { className: "muted" }, "Tick runs to compare them."),
      ticked.length > 0 && button("Untick all", () => view.go({ run: null })),
      method && [
        link({ ...curves, run: runs.map((run) => run.run_id) }, "Their curves"),
        link({ members: null }, "All runs"),
      ],
      keys.length > FIRST_SETTINGS && checkbox(`All ${keys.length} settings`, "all-settings"),
    ),
    table("runs", runs, factColumns(context, runs, ticked, varying), "No runs."),
  );
}
