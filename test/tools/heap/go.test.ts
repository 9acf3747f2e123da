import { expect, test } from "vitest";
import { tracepin } from "../../support/tracepin.js";
import { buildGo } from "../../symbols/support/go.js";
import { recordHeap } from "./support.js";

test("Go's allocations are counted by stack, and none is said to be live or released", () => {
  const { file, stacks } = recordHeap([buildGo("heap/garbage.go", "-ldflags=-s -w")]);
  const of = (name: string) => stacks.find(({ stack }) => stack.join(" ") === `${name} main.main`)!;
  expect(of("main.nodes")).toMatchObject({
    allocations: 1000,
    bytes: 48_000,
    uncertainBytes: 48_000,
    garbageCollected: true,
  });
  // The request that starts the collector allocates a little for that too.
  expect(Math.floor(of("main.buffers").bytes / 2 ** 20)).toBe(64);
  const { stdout, stderr } = tracepin(["report", file]);
  expect(stdout).toMatch(/in Go's heap +\d+ bytes .* whose release is not seen/);
  expect(stdout).not.toMatch(/^(peak|live at the end|released)/m);
  expect(stderr).not.toContain("records are missing");
});
