// The leaderboard: what `runlake compare` says, and what its words mean.

import { element } from "page/base/dom.js";
import { collator, counted, environmentName, listed, NOTHING, quantityTitle, range, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { ALL, environmentsOf, hasOnlyTests } from "page/data/scope.js";
import {
  caveatList,
  checkbox,
  controls,
  grouping,
  groupingSelect,
  groupLink,
  loading,
  muted,
  section,
  select,
  warning,
} from "page/parts/controls.js";
import { table } from "page/parts/table.js";
import { tickedRuns } from "page/screens/curves.js";

const VERDICTS = { best: "best", tied: "may be as good", worse: "worse", untested: "untested", unranked: "not ranked" };
const MEANINGS = {
  "95% interval": "Where the true mean probably lies, going by how much the runs differ. One run has none.",
  "Overlapping intervals":
    "The order may be luck, so train more seeds. An overlap does not show that two methods are equal, and methods can differ although their intervals overlap a little. The verdict is from a proper test.",
  Verdict:
    "From Welch's test against the best, at 5% with Holm's correction. “May be as good” means that the test cannot tell them apart. With a single run on either side there is no test.",
  IQM: "The interquartile mean: drop the best and the worst quarter of the runs, and average the rest. One lucky or failed run hardly moves it.",
  Caveat:
    "A reason why the comparison may be unfair, such as runs of unequal length. The numbers are right, but read it before you trust their order.",
};

/** Where only evaluations were logged, they are the score. */
function chosenScore({ runs }) {
  const has = (phase) => runs.some((run) => run.rewards.includes(phase));
  return view.get("score") ?? (has("eval") && !has("train") ? "eval" : "train");
}

const chosenBudget = () =>
  view.get("budget") === "common" ? "common" : view.number("budget", 0) > 0 ? view.number("budget") : null;

function choices(context) {
  const { ask, isLive, scope } = context;
  const tags = isLive ? (ask({ ask: "tags" }) ?? []).filter(scope.has).map((row) => `tag:${row.tag}`) : [];
  const phases = ["train", "eval"].filter((phase) => context.runs.some((run) => run.rewards.includes(phase)));
  const scores = [...phases, ...[...new Set(tags)].sort(collator.compare)].map((one) => [one, quantityTitle(one)]);
  const budget = chosenBudget();
  const budgets = [
    ["", "Whole runs"],
    ["common", "The shortest run"],
    ...(isLive ? [["step", "A step of my choice"]] : []),
  ];
  const longest = scope.runs.reduce((most, run) => Math.max(most, run.total_steps ?? 0), 0) || 1000;
  const onchange = (event) => view.go({ budget: event.target.value });
  const algorithms = [...new Set(scope.runs.map((run) => run.algorithm).filter(Boolean))].sort(collator.compare);
  return controls(
    "choices",
    select("Score", scores, chosenScore(context.scope), (score) => view.go({ score })),
    select("Budget", budgets, typeof budget === "number" ? "step" : (budget ?? ""), (to) =>
      view.go({ budget: to === "step" ? longest : to }),
    ),
    typeof budget === "number" &&
      element("input", { key: "step", type: "number", min: 1, value: String(budget), ariaLabel: "Step", onchange }),
    groupingSelect(context),
    isLive && [
      select(
        "Algorithm",
        [["", "All"], ...algorithms.map((one) => [one, one])],
        view.get("algorithm") ?? "",
        (algorithm) => view.go({ algorithm }),
      ),
      checkbox("Only what is ticked in Curves", "only-ticked"),
      checkbox("Lower is better", "lower"),
    ],
  );
}

/** Return undefined while it loads. */
function question(context) {
  const algorithm = view.get("algorithm") || null;
  const among = view.get("only-ticked") ? tickedRuns(context) : algorithm && context.scope.runs;
  if (among === undefined) return undefined;
  const score = chosenScore(context.scope);
  return {
    ask: "leaderboard",
    phase: score === "eval" ? "eval" : "train",
    metric: score.startsWith("tag:") ? quantityTitle(score) : null,
    budget: chosenBudget(),
    group_by: grouping(),
    lower_is_better: Boolean(view.get("lower")),
    runs: among?.filter((run) => !algorithm || run.algorithm === algorithm).map((run) => run.run_id) ?? null,
  };
}

/** Equal means share a rank. Runs in an unknown environment may not have solved the same task, so they get none. */
function ranked(means) {
  const byEnvironment = [...Map.groupBy(means, (row) => row.environment)];
  byEnvironment.sort(([a], [b]) => (a === null) - (b === null) || collator.compare(a, b));
  return byEnvironment.flatMap(([environment, rows]) => {
    const values = rows.map((row) => row.value);
    return rows.map((row) => ({
      ...row,
      rank: environment === null || row.standing === "unranked" ? null : values.indexOf(row.value) + 1,
    }));
  });
}

const interval = (row) => (row.ci_low === null ? NOTHING : range(row.ci_low, row.ci_high));
const field = (title, name, more) => ({ title, kind: "number", value: (row) => row[name], ...more });
const intervalColumns = [
  { title: "95% interval", kind: "number", render: interval },
  field("Interval from", "ci_low", { hidden: true }),
  field("Interval to", "ci_high", { hidden: true }),
];

function standings(scope, rows) {
  const shared = rows[0]?.caveats.filter((caveat) => rows.every((row) => row.caveats.includes(caveat))) ?? [];
  const hasElo = rows.some((row) => row.elo !== null);
  const method = (row) => [
    groupLink(row, row.method),
    scope.code === ALL && element("small", {}, environmentName(row.environment)),
  ];
  const columns = [
    field("Rank", "rank"),
    field("Method", "method", { kind: "long", render: method }),
    field("Environment", "environment", { hidden: true }),
    hasElo && field("ELO", "elo"),
    field("Score", "value", { render: (row) => element("b", {}, shown(row.value)) }),
    ...intervalColumns,
    field("Runs", "run_count"),
    { title: "Verdict", kind: "short", value: (row) => VERDICTS[row.standing] },
    field("IQM", "iqm"),
    field("Steps", "steps_max", { render: (row) => range(row.steps_min, row.steps_max) }),
    {
      title: "Caveat",
      kind: "wide",
      value: (row) => row.caveats.join("; "),
      render: (row) => warning(row.caveats.filter((caveat) => !shared.includes(caveat)).join("; ")),
    },
  ];
  return [
    caveatList(shared.length ? [`Caveat for all rows: ${shared.join("; ")}.`] : []),
    table("leaderboard", rows, columns, "No run here has such a score."),
    hasElo &&
      muted(
        "In self-play the opponent improves too, so reward ranks nothing. Each run earns its ELO against its own past, so a higher one need not be the stronger player.",
      ),
  ];
}

function omissions(scope, board, rows) {
  const scored = new Set(rows.map((row) => environmentName(row.environment)));
  const lacking = environmentsOf(scope.runs).filter(({ name }) => !scored.has(name));
  const sentences = [...Map.groupBy(lacking, ({ runs }) => hasOnlyTests(runs))].map(([areTests, alike]) => {
    const names = alike.map(({ name }) => name).join(", ");
    return `${areTests ? "Only test runs" : "No run with such a score"}, so nothing is ranked: ${names}.`;
  });
  const leftOut = Map.groupBy(
    scope.runs.filter((run) => run.run_id in board.reasons),
    (run) => board.reasons[run.run_id],
  );
  return [
    caveatList(sentences),
    [...leftOut].map(([reason, runs]) =>
      muted(`Leaves out ${counted(runs.length, "run")} (${reason}): ${listed(runs.map((run) => run.label))}.`),
    ),
  ];
}

function aggregates(rows) {
  const columns = [
    field("Method", "method", { kind: "long" }),
    field("IQM", "value"),
    ...intervalColumns,
    field("Environments", "environment_count"),
    field("Runs", "run_count"),
    {
      title: "Caveat",
      kind: "wide",
      value: (row) => row.caveats.join("; "),
      render: (row) => warning(row.caveats.join("; ")),
    },
  ];
  const meaning =
    "Scores are put on one scale, from 0 for an environment's worst run to 1 for its best, unless runlake.toml gives references. Compare two rows only if they cover the same environments.";
  return section("Over environments", muted(meaning), table("aggregates", rows, columns));
}

export function leaderboardScreen(context) {
  const { ask, scope } = context;
  const asked = question(context);
  const board = asked?.runs?.length === 0 ? { means: [], aggregates: [], reasons: {} } : asked && ask(asked);
  const rows = ranked(board?.means.filter(scope.has) ?? []);
  const meanings = Object.entries(MEANINGS).map(([term, meaning]) => [
    element("dt", {}, term),
    element("dd", {}, meaning),
  ]);
  return [
    section(
      "Leaderboard",
      choices(context),
      board
        ? [
            rows.length > 0 && muted(`${board.definition} A row is the mean of its runs.`),
            standings(scope, rows),
            omissions(scope, board, rows),
          ]
        : loading(),
      !context.isLive &&
        muted("For a metric, a step of your choice or a subset of the runs, use runlake watch or runlake compare."),
    ),
    scope.code === ALL && board?.aggregates.length > 0 && aggregates(board.aggregates),
    section("What the words mean", element("dl", { className: "meanings" }, meanings)),
  ];
}
