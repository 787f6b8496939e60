// One run: its curves, best checkpoint, findings and facts.

const SERIES_NAMES = {
  "train episode": "Episode reward",
  "train mean": "Logged mean reward",
  "train checkpoint": "Reward at checkpoints",
  "eval evaluation": "Evaluation",
  "eval episode": "Test episode reward",
  "eval mean": "Logged mean test reward",
};

/** A test counts its own steps and episodes, so it never shares a chart with the training. */
const isTest = (series) => series.phase === "eval" && series.reward_kind !== "evaluation";

function checkpointPlace(run, series) {
  if (run.saved_reward === null || (isTest(series) && run.mode === "train")) return null;
  if (series.axis === "steps") return run.saved_env_step;
  if (series.axis === "episodes") return run.saved_unit === "episode" ? run.saved_step : null;
  return series.axis === "logged" && series.unit === run.saved_unit ? run.saved_step : null;
}

function seriesTrace(series, color) {
  const kind = SERIES_NAMES[`${series.phase} ${series.reward_kind}`] ?? "Reward";
  const thinned = series.x.length < series.logged ? ` (${shown(series.logged)} points, as ${counted(series.x.length, "mean")})` : "";
  return {
    x: series.x,
    y: series.reward,
    name: kind + thinned,
    mode: series.x.length <= 60 ? "lines+markers" : "lines",
    line: { color, width: 1.5 },
    marker: { size: 5 },
    hovertemplate: `${kind}<br>%{y:,.6~g} at %{x:,}<extra></extra>`,
  };
}

function showRunCharts(run, allSeries, palette) {
  const place = byId("run-charts");
  place.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  place.replaceChildren();
  if (!allSeries.length) {
    const why = run.point_count ? "Its rewards have no place on any axis, or were thinned away." : "It logged no finite reward.";
    place.append(element("p", { className: "empty" }, `No curve. ${why}`));
  }
  const charts = new Map();
  for (const series of allSeries) {
    const key = `${isTest(series)} ${series.axis_title}`;
    charts.set(key, [...(charts.get(key) ?? []), series]);
  }
  const isPlaced = allSeries.some((series) => checkpointPlace(run, series) !== null);

  for (const group of charts.values()) {
    const traces = group.map((series) => seriesTrace(series, palette[allSeries.indexOf(series)]));
    const x = checkpointPlace(run, group[0]);
    const best = { name: "Best checkpoint", hovertemplate: "Best checkpoint<br>%{y:,.6~g}<extra></extra>" };
    if (x !== null) {
      const marker = { symbol: "star", size: 17, color: "#ffc400", line: { color: "#1c2430", width: 1 } };
      traces.push({ ...best, x: [x], y: [run.saved_reward], mode: "markers", marker, cliponaxis: false });
    } else if (run.saved_reward !== null && !isPlaced && group[0] === allSeries[0]) {
      const name = "Best checkpoint's reward (its place on this axis is unknown)";
      const line = { color: "#1c2430", dash: "dash", width: 1 };
      traces.push({ ...best, name, x: [0, group[0].x.at(-1)], y: [run.saved_reward, run.saved_reward], mode: "lines", line });
    }
    const chart = element("div", { className: "chart" });
    place.append(chart);
    drawChart(chart, traces, {
      xaxis: { title: group[0].axis_title + (group.some((series) => series.estimated) ? " (estimated)" : "") },
      yaxis: { title: "Reward" },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    });
  }
}

function checkpointSentence(run) {
  if (run.saved_score === null) return "No checkpoint has a score.";
  const kind = { evaluation: "evaluation reward", elo: "ELO" }[run.saved_kind] ?? "mean training reward";
  const unit = run.saved_unit === "env_step" ? "step" : (run.saved_unit ?? "step");
  const step = run.saved_step === null ? "" : ` at ${unit} ${shown(run.saved_step)}`;
  const file = run.saved_path === null ? "" : `, ${run.saved_path}`;
  return `Best checkpoint: ${kind} ${shown(run.saved_score)}${step}${file}${run.saved_exists === false ? " (file not found)" : ""}`;
}

function showRun(run, allSeries, findings, palette) {
  const facts = {
    Environment: run.environment,
    Algorithm: run.algorithm,
    Variant: run.variant,
    Trainer: run.framework,
    Seed: run.seed,
    Mode: run.mode,
    Status: [run.status, run.source_state].filter(Boolean).join(", "),
    Steps: run.total_steps,
    "Final reward": run.final_reward,
    "Mean reward": run.mean_reward,
    "Best single reward": run.best_reward,
    "Guessed from names": run.inferred,
    "Started (UTC)": run.started,
    Seconds: run.duration_seconds,
    Path: run.path,
    Id: run.run_id,
  };
  byId("run-name").textContent = run.name ?? run.run_id;
  byId("checkpoint").textContent = checkpointSentence(run);
  const leftOut = run.left_out_of_steps ? [`Left out of the comparison by steps: ${run.left_out_of_steps}`] : [];
  fillList(byId("run-findings"), [...leftOut, ...findings]);
  byId("run-facts").replaceChildren(
    ...Object.entries(facts).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, shown(value))]),
  );
  byId("run").showModal(); // before the charts, which measure their place
  showRunCharts(run, allSeries, palette);
}
