// Numbers and names in words.

export const NOTHING = "–";
export const collator = new Intl.Collator("en", { numeric: true });
const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const smallNumbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 });

export function shown(value) {
  if (value === null || value === undefined) return NOTHING;
  if (typeof value !== "number") return value;
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(3);
  return (size >= 1e4 ? wholeNumbers : smallNumbers).format(value + 0);
}

export const counted = (count, noun) => `${shown(count)} ${noun}${count === 1 ? "" : "s"}`;
export const range = (low, high) => (low === high ? shown(low) : `${shown(low)} to ${shown(high)}`);
export const environmentName = (name) => name ?? "Unknown environment";

export function listed(names, most = 5) {
  const rest = names.length > most ? ` and ${shown(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + rest;
}

/** Whether a text has all the words of a search, in any letter case. */
export function matcher(search) {
  const words = (search ?? "").toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

export const isNumeral = (text) => /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text);

const UNIT_TITLES = {
  env_step: "Environment steps",
  unknown: "Logged steps",
  second: "Wall time",
  batch_step: "Steps of all parallel environments",
};
export const unitTitle = (unit) => UNIT_TITLES[unit] ?? `${unit[0].toUpperCase()}${unit.slice(1)}s`;
export const unitWord = (unit) => (["env_step", "unknown", null].includes(unit) ? "step" : unit.replace("_", " "));

export const ELO = "tag:Self-play/ELO";
const REWARD_TITLES = { train: "Training reward", eval: "Evaluation reward", test: "Test reward" };
export const REWARDS = Object.keys(REWARD_TITLES);

/** A quantity is one of the rewards, or a metric's tag after "tag:". */
export const quantityTitle = (quantity) => REWARD_TITLES[quantity] ?? quantity.replace(/^tag:/, "");
