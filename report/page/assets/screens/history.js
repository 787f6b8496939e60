// The history: each run beside the one before it.

import { element } from "page/base/dom.js";
import { environmentName, NOTHING, shown, unitWord } from "page/base/format.js";
import { ALL } from "page/data/scope.js";
import { link, loading, muted, runLink, section, warning } from "page/parts/controls.js";
import { table } from "page/parts/table.js";

export function historyScreen({ ask, scope }) {
  const all = ask({ ask: "history", environment: scope.environment });
  if (!all) return loading();
  const rows = [...Map.groupBy(all.filter(scope.has), (row) => row.environment).values()].flat();
  const label = (id, name) => scope.byId.get(id)?.label ?? name;
  const small = (...children) => element("small", {}, children);
  const score = (value, row) => (value === null ? NOTHING : `${row.score_kind === "elo" ? "ELO " : ""}${shown(value)}`);
  const both = (row) =>
    link({ screen: "curves", show: "runs", run: [row.run_id, row.previous_run_id], zoom: null }, "Both curves");
  const changes = (row) => [
    (row.changes ?? "the first run").split("; ").map((change) => element("div", {}, change)),
    row.caveat && small(warning(row.caveat)),
  ];
  const columns = [
    {
      title: "Run",
      kind: "long",
      value: (row) => label(row.run_id, row.name),
      render: (row) => [runLink(row.run_id, label(row.run_id, row.name)), small(row.started_at ?? "no date")],
    },
    { title: "Started (UTC)", value: (row) => row.started_at, hidden: true },
    { title: "Score", kind: "number", value: (row) => row.score, render: (row) => score(row.score, row) },
    {
      title: "Before",
      kind: "number",
      value: (row) => row.previous_score,
      render: (row) => score(row.previous_score, row),
    },
    { title: "What changed", kind: "wide", value: (row) => row.changes, render: changes },
    {
      title: "At",
      kind: "number",
      value: (row) => row.at_step,
      render: (row) => (row.at_step === null ? NOTHING : `${unitWord(row.step_unit)} ${shown(row.at_step)}`),
    },
    {
      title: "Run before",
      kind: "long",
      value: (row) => label(row.previous_run_id, row.previous_name),
      render: (row) =>
        row.previous_run_id && [
          runLink(row.previous_run_id, label(row.previous_run_id, row.previous_name)),
          small(both(row)),
        ],
    },
    {
      title: "Environment",
      kind: "short",
      value: (row) => environmentName(row.environment),
      hidden: scope.code !== ALL,
    },
    { title: "Kind of score", value: (row) => row.score_kind, hidden: true },
    { title: "Unit", value: (row) => row.step_unit, hidden: true },
    { title: "Caveat", value: (row) => row.caveat, hidden: true },
  ];
  const meaning =
    "The latest training comes first. Each is scored beside the one before it, at the step where the shorter ends. A change to the scene or the code is in no setting.";
  return section("History", muted(meaning), table("history", rows, columns, "No training run counts here."));
}
