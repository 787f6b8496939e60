// Answers, kept so that a screen can be drawn at once from what is known. A newer answer replaces an older when it comes.

const MOST_KEPT = 100;
/** A question rests for as long as it took, so that a slow one leaves the machine to the training. */
const LONGEST_REST_MILLISECONDS = 20_000;

/** `source.ask` returns a promise. `onNews` is called whenever one has settled. */
export function makeStore(source, onNews) {
  const entries = new Map();
  let generation = 0;
  let used = new Set();

  async function load(entry, question) {
    const began = performance.now();
    Object.assign(entry, { generation, isLoading: true, mayLoad: false });
    try {
      Object.assign(entry, { answer: await source.ask(question), fault: null });
    } catch (error) {
      entry.fault = error.message;
    }
    entry.isLoading = false;
    onNews();
    const rest = Math.min(LONGEST_REST_MILLISECONDS, performance.now() - began);
    await new Promise((resolve) => setTimeout(resolve, rest));
    entry.mayLoad = true;
    if (entry.generation !== generation) onNews();
  }

  return {
    /** Return the latest answer, or undefined until there is one. */
    ask(question) {
      const key = JSON.stringify(question);
      if (!entries.has(key)) entries.set(key, { mayLoad: true });
      const entry = entries.get(key);
      used.add(entry);
      if (entry.generation !== generation && entry.mayLoad) load(entry, question);
      return entry.answer;
    },

    /** Have each question asked again, when it is next needed. */
    expire() {
      generation += 1;
      for (const [key, entry] of entries) if (!used.has(entry)) entries.delete(key);
    },

    beginDrawing() {
      for (const [key, entry] of entries) if (entries.size > MOST_KEPT && !used.has(entry)) entries.delete(key);
      used = new Set();
    },

    isLoading: () => [...used].some((entry) => entry.isLoading),
    faults: () => [...new Set([...used].map((entry) => entry.fault).filter(Boolean))],
  };
}
