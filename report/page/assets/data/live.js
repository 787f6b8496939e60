// The source of `runlake watch`: its server. report/page/questions.py lists what can be asked.

const POLL_MILLISECONDS = 400;
const PATIENCE_MILLISECONDS = 5000;

async function request(path, options) {
  const response = await fetch(path, options);
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new Error(refusal.error);
}

async function readStatus(earlier) {
  try {
    return await request("status", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  } catch (error) {
    const isGone = error instanceof TypeError || error.name === "TimeoutError";
    return { ...earlier, isGone, stale: error.message };
  }
}

export function liveSource() {
  const source = {
    isLive: true,
    status: { snapshot: null, ingested: null, stale: null },

    ask: (question) =>
      request("ask", {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(question),
      }),

    /** Call `onChange` with each new status, and with whether the answers so far are out of date. */
    async start(onChange) {
      for (;;) {
        const earlier = source.status;
        if (!document.hidden || !earlier.snapshot) source.status = await readStatus(earlier);
        const isBack = earlier.isGone && !source.status.isGone;
        if (JSON.stringify(source.status) !== JSON.stringify(earlier)) {
          onChange(isBack || source.status.snapshot !== earlier.snapshot);
        }
        await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      }
    },
  };
  return source;
}
