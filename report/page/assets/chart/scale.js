// From numbers to pixels and back, with round ticks.

const PREFIXES = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
];

/** `largest` chooses the prefix, so that the ticks of an axis all have the same. */
function tickText(value, largest) {
  const size = value && Math.abs(largest);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(9)).toExponential();
  const [factor, prefix] = (size >= 1e4 && PREFIXES.find(([least]) => size >= least)) || [1, ""];
  return `${Number((value / factor).toPrecision(9))}${prefix}`;
}

function roundTicks(low, high, most) {
  const least = (high - low) / most;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((one) => one >= least);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: most + 1 }, (_, index) => (first + index) * step + 0);
  return ticks.filter((tick) => tick <= high + step / 1e6);
}

function logarithmicTicks(low, high, most) {
  const powers = roundTicks(Math.log10(low), Math.log10(high), most).filter(Number.isInteger);
  if (powers.length > 2) return powers.map((power) => 10 ** power);
  const decade = 10 ** Math.floor(Math.log10(low));
  const ticks = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    .map((digit) => digit * decade)
    .filter((one) => one >= low && one <= high);
  return ticks.length > 1 ? ticks : roundTicks(low, high, most);
}

/** `factor` is how many of the values' unit make one of the ticks', such as 60 for minutes. */
export function makeScale([low, high], [start, end], isLog, factor = 1) {
  const forward = isLog ? Math.log10 : (value) => value;
  const [origin, span] = [forward(low), forward(high) - forward(low)];
  return {
    low,
    high,
    start,
    end,
    toPixel: (value) => start + ((forward(value) - origin) / span) * (end - start),

    fromPixel(pixel) {
      const place = origin + ((pixel - start) / (end - start)) * span;
      return isLog ? 10 ** place : place;
    },

    ticks(spacing) {
      const most = Math.max(3, Math.floor(Math.abs(end - start) / spacing));
      const values = (isLog ? logarithmicTicks : roundTicks)(low / factor, high / factor, most);
      const largest = Math.max(...values.map(Math.abs));
      return values.map((value) => ({ value: value * factor, text: tickText(value, isLog ? value : largest) }));
    },
  };
}

/** Return the lowest and the highest, or null for no values. On a log scale, only positive ones count. */
export function extent(lists, isLog) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list ?? []) {
      if (value !== null && (!isLog || value > 0)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return low <= high ? [low, high] : null;
}

/** Add a share of the span at both ends. A single value gets some room too. */
export function widened([low, high], share, isLog) {
  if (isLog) return widened([Math.log10(low), Math.log10(high)], share, false).map((power) => 10 ** power);
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const margin = isFlat ? Math.abs(high) / 10 || 1 : (high - low) * share;
  return [low - margin, high + margin];
}
