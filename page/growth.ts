// Follows a trace that is still being written.

import { ask, problemText } from "./api.js";
import { byId, showText } from "./dom.js";
import { overview, update } from "./state.js";

const POLL_MS = 500;
const BUSY_POLL_MS = 50;
/** The server reads a longer trace afresh, so it rests this many times as long as that took. */
const REST_FACTOR = 3;

const pause = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** News would cancel a search that is under way, or redraw a chart under a drag. */
async function untilIdle(): Promise<void> {
  while (document.querySelector("[aria-busy=true], main:active")) await pause(BUSY_POLL_MS);
}

async function follow(): Promise<void> {
  for (let cost = 0; overview().isUnfinished;) {
    await pause(Math.max(POLL_MS, REST_FACTOR * cost));
    if (document.hidden) continue;
    await untilIdle();
    const start = performance.now();
    const newer = await ask("overview", {});
    if (JSON.stringify(newer) !== JSON.stringify(overview())) update({ overview: newer });
    await untilIdle();
    cost = performance.now() - start;
  }
}

export function startFollowing(): void {
  follow().catch((error: unknown) => showText(byId("failure"), problemText(error)));
}
