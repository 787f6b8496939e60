// What every Plotly chart of the page shares.

/** Plotly reads some HTML in the texts that it is given. */
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function drawChart(place, traces, { xaxis, yaxis, ...layout }) {
  const axis = ({ title, ...rest }) => ({
    title: { text: escaped(title), standoff: 10 },
    gridcolor: "#eceef1",
    linecolor: "#c3c7cc",
    zeroline: false,
    automargin: true,
    ...rest,
  });
  return Plotly.react(
    place,
    traces,
    {
      margin: { l: 60, r: 16, t: 30, b: 46 },
      font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
      hovermode: "closest",
      hoverlabel: { bgcolor: "white", align: "left" },
      showlegend: false,
      xaxis: axis({ rangemode: "tozero", ...xaxis }),
      yaxis: axis(yaxis),
      ...layout,
    },
    // The buttons are listed, so that none that uploads a chart can appear.
    { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "resetScale2d", "toImage"]] },
  );
}

/** Return the indexes of each stretch of neighbours that pass a test. */
function stretches(values, passes) {
  const found = [[]];
  values.forEach((_, index) => (passes(index) ? found.at(-1).push(index) : found.push([])));
  return found.filter((stretch) => stretch.length);
}

/** A curve's band, its line, and its dotted line where some runs have no data. */
function curveTraces(curve, color, withBand) {
  const { x, mean, low, high, counts, size } = curve;
  const isPartial = (index) => size > 1 && counts[index] < size;
  const isAlone = (index) => (mean[index - 1] ?? null) === null && (mean[index + 1] ?? null) === null;
  const quiet = { hoverinfo: "skip", mode: "lines" };
  const traces = [];

  for (const stretch of withBand && low ? stretches(x, (index) => low[index] !== null) : []) {
    const back = [...stretch].reverse();
    traces.push({
      ...quiet,
      x: [...stretch, ...back].map((index) => x[index]),
      y: [...stretch.map((index) => high[index]), ...back.map((index) => low[index])],
      fill: "toself",
      fillcolor: `${color}24`,
      line: { width: stretch.length === 1 ? 5 : 0, color: `${color}48` },
    });
  }
  if (x.some((_, index) => isPartial(index))) {
    const y = mean.map((value, index) => ([index - 1, index, index + 1].some(isPartial) ? value : null));
    traces.push({ ...quiet, x, y, line: { color, width: 1.5, dash: "2px,2px" } });
  }
  const y = mean.map((value, index) => (isPartial(index) ? null : value));
  traces.push({ ...quiet, x, y, line: { color, width: 2 } });

  // Unseen markers carry the hover text. A point with no neighbour has no line, so its marker is shown.
  const name = escaped(curve.label.length > 80 ? `${curve.label.slice(0, 40)}…${curve.label.slice(-39)}` : curve.label);
  const text = mean.map((value, index) => {
    const interval = low && low[index] !== null ? ` (${range(low[index], high[index])})` : "";
    const runs = counted(counts?.[index] ?? 1, "run");
    return `<b>${name}</b><br>${shown(value)}${interval} at ${shown(x[index])}<br>${runs}`;
  });
  const marker = { color, size: 8, opacity: x.map((_, index) => Number(isAlone(index))) };
  traces.push({ x, y: mean, text, marker, mode: "markers", hoverinfo: "text", hoverlabel: { bordercolor: color } });
  return traces;
}

/** Keep the means in view, and the bands only so far: that of two runs can be ten times as tall as the curves. */
function verticalLimits(curves) {
  const means = curves.flatMap((curve) => curve.mean).filter((value) => value !== null);
  if (!means.length) return {};
  const lowest = means.reduce((a, b) => Math.min(a, b));
  const highest = means.reduce((a, b) => Math.max(a, b));
  const span = highest - lowest || Math.abs(highest) || 1;
  return { autorangeoptions: { clipmin: lowest - span / 5, clipmax: highest + span / 5 } };
}
