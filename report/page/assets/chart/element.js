// <line-chart>: draws its `chart`, and tells `onzoom` of a range chosen by pointer or keyboard, or of null to undo that.

import { element } from "page/base/dom.js";
import { ON_SCREEN } from "page/chart/colors.js";
import { drawChart } from "page/chart/draw.js";
import { readout } from "page/chart/readout.js";

const SHORTEST_DRAG = 8;
const KEY_STEPS = 40;

/** Lines are compared by their arrays' identity, which changes only with their data. */
function isSame(a, b) {
  const plain = (chart) =>
    JSON.stringify({ ...chart, lines: chart.lines.map(({ label, color, low }) => [label, color, !low]) });
  return plain(a) === plain(b) && a.lines.every((line, index) => line.value === b.lines[index].value);
}

class LineChart extends HTMLElement {
  #chart;
  #drawn;
  #pointer = null;
  #dragStart = null;
  #cursor = element("div", { className: "cursor", hidden: true });
  #readout = element("div", { className: "readout", role: "status", hidden: true });
  #resizes = new ResizeObserver(() => this.#draw());

  constructor() {
    super();
    this.onpointerdown = (event) => this.#press(event);
    this.onpointermove = (event) => this.#point(this.#placeOf(event));
    this.onpointerup = (event) => this.#release(event);
    this.onpointerleave = (event) => event.pointerType === "mouse" && this.#point(null);
    this.onpointercancel = this.onblur = () => this.#forget();
    this.ondblclick = () => this.onzoom(null);
    this.onkeydown = (event) => this.#key(event);
  }

  connectedCallback() {
    this.#resizes.observe(this);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
  }

  get chart() {
    return this.#chart;
  }

  set chart(chart) {
    const isNew = !this.#chart || !isSame(this.#chart, chart);
    this.#chart = chart;
    if (isNew) this.#draw();
  }

  #draw() {
    if (!this.isConnected || !this.clientWidth) return;
    this.#drawn = drawChart(this.#chart, this.clientWidth, this.clientHeight, ON_SCREEN);
    this.#drawn.drawing.ariaHidden = true;
    this.replaceChildren(this.#drawn.drawing, this.#cursor, this.#readout);
    this.#point(this.#pointer);
  }

  #placeOf({ clientX, clientY }) {
    const { left, top } = this.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  #point(place) {
    if (!this.#drawn) return;
    const { start, end } = this.#drawn.across;
    this.#pointer = place && { x: Math.max(start, Math.min(end, place.x)), y: place.y };
    this.#cursor.hidden = this.#readout.hidden = !place;
    if (!place) return;
    const { x, y } = this.#pointer;
    const from = this.#dragStart ?? x;
    Object.assign(this.#cursor.style, { left: `${Math.min(from, x)}px`, width: `${Math.abs(x - from)}px` });
    this.#readout.replaceChildren(...readout(this.#drawn, this.#chart, x, y));
    this.#readout.hidden = !this.#readout.firstChild;
    this.#readout.classList.toggle(
      "above",
      innerHeight - this.getBoundingClientRect().bottom < this.#readout.offsetHeight,
    );
  }

  #forget() {
    this.#dragStart = null;
    this.#point(null);
  }

  #press(event) {
    if (event.button !== 0 || !this.#drawn) return;
    this.#point(this.#placeOf(event));
    this.#dragStart = this.#pointer.x;
    this.setPointerCapture(event.pointerId);
  }

  #release(event) {
    const from = this.#dragStart;
    this.#dragStart = null;
    this.#point(this.#placeOf(event));
    if (from !== null && Math.abs(this.#pointer.x - from) >= SHORTEST_DRAG) this.#zoom(from, this.#pointer.x);
  }

  #zoom(...pixels) {
    const [low, high] = pixels.sort((a, b) => a - b).map(this.#drawn.across.fromPixel);
    if (high - low > Math.abs(high) * 1e-7) this.onzoom([low, high]);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { start, end } = this.#drawn.across;
    const x = this.#pointer?.x ?? end;
    const zoomBy = (factor) => this.#zoom(x + (start - x) * factor, x + (end - x) * factor);
    const move = (direction) => {
      const pan = (direction * (end - start)) / 4;
      if (event.shiftKey) this.#zoom(start + pan, end + pan);
      else this.#point({ x: this.#pointer ? x + (direction * (end - start)) / KEY_STEPS : end, y: 0 });
    };
    const action = {
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
      "+": () => zoomBy(0.5),
      "=": () => zoomBy(0.5),
      "-": () => zoomBy(2),
      0: () => this.onzoom(null),
      Escape: () => this.#forget(),
    }[event.key];
    if (action) event.preventDefault();
    action?.();
  }
}

customElements.define("line-chart", LineChart);

export function lineChart(chart, onzoom) {
  const ariaLabel = `Chart of ${chart.title}. Arrows read values, plus and minus zoom, Shift and arrows pan, 0 resets.`;
  return element("line-chart", { chart, onzoom, ariaLabel, role: "group", tabIndex: 0, keep: true });
}
