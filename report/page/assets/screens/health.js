// Health: what looks wrong in a run, and what could not be read. It covers every environment.

import { element } from "page/base/dom.js";
import { counted, environmentName, NOTHING, shown } from "page/base/format.js";
import { view } from "page/base/view.js";
import { button, controls, loading, muted, runLink, section, select } from "page/parts/controls.js";
import { table } from "page/parts/table.js";

const SEVERITIES = { error: "error", warning: "warning", info: "note" };

const place = (row) => row.path && `${row.path}${row.line === null ? "" : `, line ${row.line}`}`;
const kindText = (kind) => kind.replaceAll("_", " ");

/** With `runOf`, the table also names each finding's run. */
export function findingsTable(rows, runOf, whenEmpty) {
  const run = (row) =>
    runOf(row) && [
      runLink(row.run_id, runOf(row).label),
      element("small", {}, environmentName(runOf(row).environment)),
    ];
  const columns = [
    {
      title: "Severity",
      kind: "short",
      value: (row) => row.severity,
      order: (row) => Object.keys(SEVERITIES).indexOf(row.severity),
      render: (row) => element("span", { className: row.severity }, SEVERITIES[row.severity]),
    },
    runOf && { title: "Run", kind: "long", value: (row) => runOf(row)?.label, render: (row) => run(row) || NOTHING },
    runOf && { title: "Environment", value: (row) => runOf(row)?.environment, hidden: true },
    { title: "Finding", value: (row) => row.kind, render: (row) => kindText(row.kind) },
    {
      title: "Detail",
      kind: "wide",
      value: (row) => row.detail,
      render: (row) => [row.detail, element("small", {}, place(row))],
    },
    { title: "File", value: (row) => row.path, hidden: true },
    { title: "Line", value: (row) => row.line, hidden: true },
  ];
  return table("findings", rows, columns, whenEmpty);
}

export function healthScreen({ ask, everything }) {
  const findings = ask({ ask: "findings" });
  if (!findings) return loading();
  const [severity, kind] = [view.get("severity"), view.get("kind")];
  const choose = (changes) => view.go({ ...changes, "findings.page": null });
  const ofSeverity = (wanted) => findings.filter((row) => !wanted || row.severity === wanted);
  const filter = (wanted, noun) =>
    button(counted(ofSeverity(wanted).length, noun), () => choose({ severity: wanted, kind: null }), {
      ariaPressed: String(wanted === severity),
    });
  const kinds = [...Map.groupBy(ofSeverity(severity), (row) => row.kind)].map(([name, rows]) => [
    name,
    `${kindText(name)} (${shown(rows.length)})`,
  ]);
  const rows = ofSeverity(severity).filter((row) => !kind || row.kind === kind);
  return section(
    "Health",
    muted(
      "Of all environments, the gravest first. An error means that data could not be read, or that a run ended on NaN.",
    ),
    controls(
      "filters",
      element(
        "div",
        { className: "switch" },
        filter(null, "finding"),
        Object.entries(SEVERITIES).map((entry) => filter(...entry)),
      ),
      select("Kind", [["", "All"], ...kinds], kind ?? "", (chosen) => choose({ kind: chosen })),
    ),
    findingsTable(rows, (row) => everything().byId.get(row.run_id), "No findings."),
  );
}
