// The curves and the leaderboard of the chosen environment.

const environmentName = (name) => name ?? "Unknown environment";

/** Return the caveats that every row has, so that they are said once. */
function sharedCaveats(rows) {
  return rows.length ? rows[0].caveats.filter((caveat) => rows.every((row) => row.caveats.includes(caveat))) : [];
}

const ownCaveats = (row, shared) => row.caveats.filter((caveat) => !shared.includes(caveat)).join("; ");

function showCurves(comparison, environment, palette) {
  const curves = comparison.curves.filter((curve) => curve.environment === environment);
  const shared = sharedCaveats(curves);
  const colors = new Map(curves.slice(0, palette.length).map((curve, index) => [curve, palette[index]]));
  const missing = comparison.left_out.filter((note) => note.environment === environment);

  fillList(byId("curve-caveats"), shared);
  byId("left-out").textContent = missing.length
    ? `Left out: ${missing.map(({ count, reason }) => `${counted(count, "run")} (${reason})`).join(", ")}.`
    : "";
  byId("curves").hidden = !curves.length;
  byId("no-curves").hidden = curves.length > 0;
  byId("no-curves").textContent = `No curve of this kind in ${environmentName(environment)}.`;
  if (!curves.length) return;

  const ticked = element("p", { className: "muted" });
  function draw() {
    const traces = [...colors].reverse().flatMap(([curve, color]) => curveTraces(curve, color, byId("bands").checked));
    traces.sort((a, b) => Boolean(b.fill) - Boolean(a.fill)); // no band may tint a line
    ticked.textContent =
      colors.size < curves.length ? `Showing ${colors.size} of ${counted(curves.length, "curve")}. Tick others to add them.` : "";
    drawChart(byId("chart"), traces, {
      xaxis: { title: comparison.x_title, type: byId("logarithmic").checked ? "log" : "linear" },
      yaxis: { title: comparison.y_title, ...verticalLimits([...colors.keys()]) },
    });
  }

  function entry(curve) {
    const box = element("input", { type: "checkbox", checked: colors.has(curve) });
    box.style.accentColor = colors.get(curve) ?? "";
    box.onchange = () => {
      const free = palette.find((color) => ![...colors.values()].includes(color));
      if (box.checked) colors.set(curve, free ?? palette[colors.size % palette.length]);
      else colors.delete(curve);
      box.style.accentColor = colors.get(curve) ?? "";
      draw();
    };
    return element("label", {}, box, element("div", {}, curve.label, warning(ownCaveats(curve, shared))));
  }

  const columns = [
    { key: "label", title: "Curve, highest ending first", kind: "long", render: entry },
    { key: "size", title: "Runs", kind: "number", render: (curve) => curve.runs },
  ];
  showTable(byId("legend"), curves, columns, { noun: "curves", pageSize: palette.length });
  byId("legend").append(ticked);
  byId("bands").onchange = byId("logarithmic").onchange = draw;
  draw();
}

function showLeaderboard(all, environment) {
  const everywhere = byId("everywhere").checked;
  const rows = everywhere ? [...all].sort(ordering("environment", 1)) : all.filter((row) => row.environment === environment);
  const shared = everywhere ? [] : sharedCaveats(rows);
  fillList(byId("leaderboard-caveats"), shared);
  const columns = [
    { key: "environment", title: "Environment", kind: "long", render: (row) => environmentName(row.environment) },
    // Runs whose environment is unknown may not have solved the same task, so they get no rank.
    { key: "place", title: "Rank", kind: "number", render: (row) => shown(row.environment === null ? null : row.place) },
    { key: "algorithm", title: "Algorithm", kind: "short" },
    { key: "variant", title: "Variant", kind: "long" },
    { key: "run_count", title: "Runs", kind: "number" },
    { key: "reward_mean", title: "Mean", kind: "number" },
    { key: "ci_low", title: "95% interval", kind: "number", render: (row) => range(row.ci_low, row.ci_high) },
    { key: "reward_iqm", title: "IQM", kind: "number" },
    { key: "steps_max", title: "Steps", kind: "number", render: (row) => range(row.steps_min, row.steps_max) },
    { key: "caveat", title: "Caveat", kind: "long", render: (row) => warning(ownCaveats(row, shared)) },
  ];
  showTable(byId("leaderboard-table"), rows, columns, { noun: "the leaderboard", empty: "No training run has a score." });
}

function showComparisons(data, runs) {
  const leaderboard = records(data.leaderboard).map((row) => ({ ...row, caveat: row.caveats.join("; ") || null }));
  const sizes = new Map();
  for (const { environment } of [...leaderboard, ...data.comparisons.flatMap(({ curves }) => curves)]) sizes.set(environment, 0);
  for (const { environment, variant } of runs) {
    if (variant !== null && sizes.has(environment)) sizes.set(environment, sizes.get(environment) + 1);
  }
  const environments = [...sizes].map(([name, size]) => ({ name, size })).sort(ordering("name", 1));
  if (!environments.length) {
    for (const id of ["compare", "leaderboard"]) {
      const notice = element("p", { className: "empty" }, "No training run has logged a reward.");
      byId(id).replaceChildren(byId(id).querySelector("h2"), notice);
    }
    return;
  }

  const [place, kind] = [byId("environment"), byId("comparison")];
  const chosen = () => environments[place.selectedIndex].name;
  const options = environments.map(({ name, size }) => `${environmentName(name)} (${counted(size, "run")})`);
  place.append(...options.map((text) => element("option", {}, text)));
  place.selectedIndex = environments.indexOf(environments.reduce((a, b) => (b.name !== null && b.size > a.size ? b : a)));
  kind.append(...data.comparisons.map(({ name }) => element("option", {}, name)));

  kind.onchange = () => showCurves(data.comparisons[kind.selectedIndex], chosen(), data.palette);
  byId("everywhere").onchange = () => showLeaderboard(leaderboard, chosen());
  place.onchange = () => {
    const available = data.comparisons.map(({ curves }) => curves.some((curve) => curve.environment === chosen()));
    if (!available[kind.selectedIndex]) kind.selectedIndex = Math.max(0, available.indexOf(true));
    kind.onchange();
    showLeaderboard(leaderboard, chosen());
  };
  place.onchange();
}
