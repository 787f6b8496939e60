// Answers, kept so that a screen can be drawn at once from what is known. A newer answer replaces an older when it comes.

const MOST_KEPT = 100;

/** `source.ask` returns a promise. `onNews` is called whenever one has settled. */
export function makeStore(source, onNews) {
  const entries = new Map();
  let generation = 0;
  let used = new Set();

  async function load(entry, question) {
    Object.assign(entry, { generation, isLoading: true });
    try {
      Object.assign(entry, { answer: await source.ask(question), fault: null });
    } catch (error) {
      entry.fault = error.message;
    }
    entry.isLoading = false;
    onNews();
  }

  return {
    /** Return the latest answer, or undefined until there is one. */
    ask(question) {
      const key = JSON.stringify(question);
      if (!entries.has(key)) entries.set(key, {});
      const entry = entries.get(key);
      used.add(entry);
      if (entry.generation !== generation && !entry.isLoading) load(entry, question);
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
