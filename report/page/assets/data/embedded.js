// The source of `runlake report`: it answers the server's questions from the parts that report/page/contents.py packed.

import { bytesOf } from "page/base/download.js";
import { isOfGroup, meanCurves } from "page/data/averaging.js";

export const seriesPart = (quantity) => (quantity.startsWith("tag:") ? "series/metrics" : "series/rewards");

async function unpack(packed) {
  return new Response(new Blob([bytesOf(packed)]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export function embeddedSource(packedParts) {
  const unpacked = new Map();

  function part(name) {
    if (!(name in packedParts)) {
      throw new Error("This file does not hold that choice. runlake watch and runlake compare have them all.");
    }
    if (!unpacked.has(name)) unpacked.set(name, unpack(packedParts[name]));
    return unpacked.get(name);
  }

  async function series({ runs, quantity }) {
    const wanted = new Set(runs);
    const all = await part(seriesPart(quantity));
    return all.filter((one) => one.quantity === quantity && wanted.has(one.run_id));
  }

  /** Curves that were worked out from all points are used where the file has them. */
  async function means({ group_by, runs, quantity, axis }) {
    const wanted = new Set(runs);
    const groups = (await part(`groups/${group_by}`)).filter((group) => wanted.has(group.run_ids[0]));
    const name = `means/${group_by}/${quantity}`;
    const stored = axis === "steps" && name in packedParts ? await part(name) : [];
    const curves = [];
    for (const group of groups) {
      const exact = stored.filter((curve) => isOfGroup(curve, group));
      const counting = group.run_ids.filter((id) => !group.cut_short.includes(id));
      curves.push(...(exact.length ? exact : meanCurves(group, await series({ runs: counting, quantity }), axis)));
    }
    return curves;
  }

  const answers = {
    series,
    means,
    keys: async () => (await part("about")).groupings.slice(2),
    groups: ({ group_by }) => part(`groups/${group_by}`),
    details: async ({ run }) => (await part("details")).filter((row) => row.run_id === run),

    async checkpoints({ run }) {
      const pieces = (await part("details")).filter((row) => row.part_of === run).map((row) => row.run_id);
      return (await part("checkpoints")).filter((row) => row.run_id === run || pieces.includes(row.run_id));
    },

    leaderboard({ phase, metric, budget, group_by, lower_is_better, runs }) {
      const isUsual = !metric && !lower_is_better && !runs;
      return part(isUsual ? `leaderboard/${phase}/${budget ?? ""}/${group_by}` : "another leaderboard");
    },
  };

  const source = {
    isLive: false,
    status: { snapshot: null },
    ask: async (question) => (answers[question.ask] ? answers[question.ask](question) : part(question.ask)),

    async start(onChange) {
      source.status = { snapshot: "embedded", ...(await part("about")) };
      onChange(false);
    },
  };
  return source;
}
