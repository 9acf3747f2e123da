// Costs one cheap condition until a request fails, and then shows the next three in detail.
//   tracepin trace --agent-script after-error.ts -- ./store

import { emit, tracepoint } from "tracepin/agent";

// The thread is held, so it cannot run ahead of the tracepoint that its callback places.
const failures = tracepoint("insert%return if $retval < 0", showNextRequests, { hold: 30_000 });

function showNextRequests(): void {
  failures.remove();
  let left = 3;
  const details = tracepoint("insert collect *request", (hit) => {
    emit({ afterError: hit.values["*request"] });
    if (--left === 0) details.remove();
  });
}
