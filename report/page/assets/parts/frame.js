// What surrounds every screen: the bar at the top, and what the page says about its own data.

import { element } from "page/base/dom.js";
import { counted, environmentName } from "page/base/format.js";
import { view } from "page/base/view.js";
import { ALL, environmentCode, environmentsOf } from "page/data/scope.js";
import { button, link, select } from "page/parts/controls.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const environmentLists = new WeakMap();
/** What is chosen in one environment, and means nothing in another. */
const UNCHOSEN = { run: null, group: null, members: null, algorithm: null, zoom: null };
const MOST_NAMED = 3;

export const isDark = () => (view.get("theme") ? view.get("theme") === "dark" : systemIsDark.matches);

function environmentSelect({ runs, scope }) {
  if (!environmentLists.has(runs)) environmentLists.set(runs, environmentsOf(runs));
  const options = environmentLists.get(runs).map(({ code, name, contents }) => [code, `${name} (${contents})`]);
  const choose = (environment) => view.go({ environment, ...UNCHOSEN });
  return select("Environment", [[ALL, "All environments"], ...options], scope.code, choose);
}

export function topBar(screens, current, context) {
  const tabs = Object.entries(screens).filter(([, { title }]) => title);
  const tab = ([name, { title }]) =>
    element(
      "a",
      {
        href: view.href({ screen: name, id: null, members: null, charts: null }),
        ariaCurrent: name === current ? "page" : null,
      },
      title,
    );
  return element(
    "header",
    { key: "bar" },
    element("h1", {}, "runlake"),
    element("nav", {}, tabs.map(tab)),
    context && screens[current].isOfAnEnvironment && environmentSelect(context),
    button(isDark() ? "Light theme" : "Dark theme", () => view.go({ theme: isDark() ? "light" : "dark" }), {
      key: "theme",
      className: "quiet",
    }),
  );
}

/** A question fails for the same reason when the server is gone, so that is said alone. */
export function alerts({ isGone, stale, ingested }, faults) {
  const since = ingested ? ` This is the data of ${ingested}.` : "";
  const texts = isGone
    ? [`The server is gone, so nothing here is updated.${since} Start runlake watch again, and this page goes on.`]
    : [stale && `The data may be stale. ${stale}${since}`, ...faults];
  return element(
    "div",
    { key: "alerts", id: "alerts", role: "alert" },
    texts.filter(Boolean).map((text) => element("p", {}, text)),
  );
}

/** A training that starts in another environment would otherwise seem not to be followed. */
function runningElsewhere({ runs, scope }) {
  const running = runs.filter((run) => run.status === "running" && !scope.has(run));
  return [...Map.groupBy(running, (run) => run.environment)].slice(0, MOST_NAMED).map(([name, own]) => {
    const there = { screen: "curves", id: null, environment: environmentCode(name), ...UNCHOSEN };
    return [link(there, `${counted(own.length, "run")} running in ${environmentName(name)}.`), " "];
  });
}

export function dataLine({ isLive, status }, context) {
  const { runs } = context;
  const unreadable = runs.filter((run) => run.unreadable).length;
  const isFresh = isLive && !status.stale;
  const cuts = status.thinned ?? [];
  return element(
    "div",
    { key: "about", id: "about", className: "muted" },
    element(
      "p",
      {},
      isFresh && element("b", { className: "live" }, "Live. "),
      `${counted(runs.length, "run")} in all${status.ingested ? `, as of ${status.ingested}` : ""}. `,
      isLive && runningElsewhere(context),
      unreadable > 0 &&
        link(
          { screen: "health", severity: "error", kind: null },
          `${counted(unreadable, "run")} with an unreadable file.`,
        ),
    ),
    cuts.length > 0 &&
      element(
        "details",
        { id: "thinned" },
        element(
          "summary",
          {},
          `Some data was ${status.cutParts.length ? "left out" : "thinned"} to keep this file small`,
        ),
        element(
          "ul",
          {},
          cuts.map((cut) => element("li", {}, cut)),
        ),
        element("p", {}, "Scores and their intervals come from all points. runlake watch shows everything."),
      ),
  );
}
