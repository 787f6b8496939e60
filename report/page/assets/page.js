// Fills the page from its data.

function showPage(data) {
  const [runs, health, problems] = [data.runs, data.health, data.problems].map(records);
  const runsById = new Map(runs.map((run) => [run.run_id, Object.assign(run, { findings: "" })]));
  for (const { run_id, finding, severity } of health) {
    const run = runsById.get(run_id);
    if (run && severity !== "info") run.findings += (run.findings && ", ") + finding;
  }

  function open(run) {
    const own = (row) => row.run_id === run.run_id;
    const findings = [
      ...health.filter(own).map(({ finding, detail }) => `${finding}: ${detail}`),
      ...problems.filter(own).map(({ severity, path, message }) => `${severity} in ${shown(path)}: ${message}`),
    ];
    showRun(run, data.run_curves[run.run_id] ?? [], findings, data.palette);
  }

  function runLink({ run_id, name }) {
    const run = runsById.get(run_id);
    return run ? element("button", { className: "link", onclick: () => open(run) }, run.name ?? run_id) : shown(name ?? run_id);
  }

  const totals = [counted(data.runs.total, "run"), counted(data.health.total, "health finding"), counted(data.problems.total, "problem")];
  byId("summary").textContent = `${totals.join(", ")}. ${data.ingested ? `Ingested ${data.ingested}.` : ""}`;
  byId("thinned").hidden = !data.thinned.length;
  fillList(byId("thinned").querySelector("ul"), data.thinned);
  byId("close").onclick = () => byId("run").close();

  showComparisons(data, runs);

  const name = { key: "name", title: "Run", kind: "long", render: runLink };
  const environment = { key: "environment", title: "Environment", kind: "long" };
  const runColumns = [
    name,
    environment,
    { key: "algorithm", title: "Algorithm", kind: "short" },
    { key: "variant", title: "Variant", kind: "long" },
    { key: "framework", title: "Trainer", kind: "short" },
    { key: "seed", title: "Seed", kind: "number" },
    { key: "mode", title: "Mode", kind: "short" },
    { key: "status", title: "Status", kind: "short" },
    { key: "total_steps", title: "Steps", kind: "number" },
    { key: "final_reward", title: "Final reward", kind: "number" },
    { key: "findings", title: "Health", kind: "long", render: (run) => warning(run.findings) },
  ];
  showTable(byId("runs-table"), runs, runColumns, { noun: "runs", empty: "The warehouse has no runs. Add some with: runlake ingest PATH" });

  const severity = (row) => element("span", { className: row.severity }, shown(row.severity));
  const healthColumns = [
    name,
    environment,
    { key: "finding", title: "Finding", kind: "short" },
    { key: "severity", title: "Severity", kind: "short", render: severity },
    { key: "detail", title: "Detail", kind: "long" },
  ];
  const byFinding = [...health].sort(ordering("name", 1)).sort(ordering("finding", 1));
  const gravity = (row) => ["error", "warning", "info"].indexOf(row.severity);
  byFinding.sort((a, b) => gravity(a) - gravity(b));
  showTable(byId("health-table"), byFinding, healthColumns, { noun: "findings", empty: "No findings.", pageSize: 10 });

  const problemColumns = [
    { key: "severity", title: "Severity", kind: "short", render: severity },
    { key: "path", title: "File", kind: "long" },
    { key: "line", title: "Line", kind: "number" },
    { key: "message", title: "Message", kind: "long" },
    { key: "code", title: "Code", kind: "short" },
    { ...name, key: "run_id" },
  ];
  showTable(byId("problems-table"), problems, problemColumns, { noun: "problems", empty: "No problems.", pageSize: 10 });
}

showPage(JSON.parse(byId("data").textContent));
