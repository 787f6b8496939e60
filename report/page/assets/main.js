// The page is drawn from the address and from the answers known so far, and drawn again whenever either changes.

import { element, update, wideScreen } from "page/base/dom.js";
import { view } from "page/base/view.js";
import { embeddedSource } from "page/data/embedded.js";
import { liveSource } from "page/data/live.js";
import { ALL, scopeOf, usualEnvironment } from "page/data/scope.js";
import { makeStore } from "page/data/store.js";
import { empty, loading } from "page/parts/controls.js";
import { alerts, dataLine, isDark, topBar } from "page/parts/frame.js";
import { curvesScreen } from "page/screens/curves.js";
import { healthScreen } from "page/screens/health.js";
import { historyScreen } from "page/screens/history.js";
import { leaderboardScreen } from "page/screens/leaderboard.js";
import { runScreen } from "page/screens/run.js";
import { runsScreen } from "page/screens/runs.js";

const SCREENS = {
  curves: { title: "Curves", draw: curvesScreen, isOfAnEnvironment: true },
  leaderboard: { title: "Leaderboard", draw: leaderboardScreen, isOfAnEnvironment: true },
  runs: { title: "Runs", draw: runsScreen, isOfAnEnvironment: true },
  history: { title: "History", draw: historyScreen, isOfAnEnvironment: true },
  health: { title: "Health", draw: healthScreen },
  run: { draw: runScreen },
};

const page = document.getElementById("page");
const parts = JSON.parse(document.getElementById("data").textContent);
const source = parts ? embeddedSource(parts) : liveSource();
const store = makeStore(source, drawSoon);
let isDue = false;
let drawnPlace = null;

function drawSoon() {
  page.ariaBusy = "true";
  if (!isDue) setTimeout(draw);
  isDue = true;
}

/**
 * What every screen is given. The environment is written into the address, so that a new run does not change it. A live
 * page leaves one that has lost its runs, as the unknown one does when a later file or a rule names it.
 */
function contextOf(runs) {
  const chosen = view.get("environment");
  const isOpen = !chosen || (source.isLive && !scopeOf(runs, chosen).runs.length);
  if (isOpen && runs.length) view.adjust({ environment: usualEnvironment(runs, source.isLive) });
  const scope = scopeOf(runs, view.get("environment") ?? ALL);
  /** Of a part that a report had to cut, the page cannot say that there is none. */
  const orCut = (part, text) => (source.status.cutParts?.includes(part) ? `${text}, or left out of this file` : text);
  return { ask: store.ask, isLive: source.isLive, orCut, runs, scope, everything: () => scopeOf(runs, ALL) };
}

function screenContent(name, context) {
  if (!context) return loading();
  if (context.runs.length && !context.scope.runs.length && SCREENS[name].isOfAnEnvironment) {
    return empty("No run is in this environment. Choose another above.");
  }
  if (context.runs.length || name === "health") return SCREENS[name].draw(context);
  return empty(
    source.isLive
      ? "No runs yet. They appear here once a training writes its first results."
      : "The warehouse has no runs. Add some with: runlake ingest PATH",
  );
}

function draw() {
  store.beginDrawing();
  const name = Object.hasOwn(SCREENS, view.get("screen")) ? view.get("screen") : "curves";
  const runs = source.status.snapshot && store.ask({ ask: "runs" });
  const context = runs && contextOf(runs);
  isDue = false;
  const place = `${name} ${view.get("id") ?? ""}`;
  const main = element("main", { key: place, id: name, tabIndex: -1 }, screenContent(name, context));
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  document.title = `${SCREENS[name].title ?? "Run"} · runlake`;
  update(page, [
    topBar(SCREENS, name, context),
    alerts(source.status, store.faults()),
    runs && dataLine(source, context),
    main,
  ]);
  page.ariaBusy = String(store.isLoading() || !runs);
  page.classList.toggle("faulty", store.faults().length > 0);
  if (drawnPlace && drawnPlace !== place) {
    scrollTo(0, 0);
    page.querySelector("main").focus({ preventScroll: true });
  }
  drawnPlace = place;
}

view.follow(drawSoon);
wideScreen.addEventListener("change", drawSoon);
drawSoon();
source.start((isOutOfDate) => {
  if (isOutOfDate) store.expire();
  drawSoon();
});
