import { expect, test } from "vitest";
import { jsonLines, newTracePath, tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";

test("waits name the goroutine's stack, and not the idle scheduler's", () => {
  const file = newTracePath();
  const run = tracepin(["profile", "--goroutines", "-o", file, "--", buildGo("profile/parking.go", "-ldflags=-s -w")]);
  expect(run.status, run.stderr).toBe(0);
  const waits = jsonLines(tracepin(["report", "--waits", "--json", file]).stdout);
  const under = (name: string) => waits.filter(({ stack }) => stack.some((frame) => frame.function === name));
  const naps = under("main.nap").filter(({ state }) => state === "parked");
  expect(naps).toMatchObject([{ waits: 5 }]);
  expect(naps[0].total).toBeGreaterThan(0);
  expect(under("runtime.findRunnable")).toEqual([]);
});
