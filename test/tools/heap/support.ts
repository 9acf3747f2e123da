import { expect } from "vitest";
import { reportStacks } from "../../../host/tools/heap/report.js";
import { replayHeap } from "../../../host/tools/heap/replay.js";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { newTracePath, tracepin } from "../../support/tracepin.js";

export function readHeap(path: string, window = {}) {
  const file = TraceFile.open(path);
  try {
    const profile = replayHeap(file, window);
    return { ...profile, stacks: [...reportStacks(profile.totals)], info: file.info() };
  } finally {
    file.close();
  }
}

export function recordHeap(command: string[], flags: string[] = [], options = {}) {
  const file = newTracePath();
  const run = tracepin(["heap", "-o", file, ...flags, "--", ...command], options);
  expect(run.stderr).toMatch(/^tracing /m);
  expect(run.stderr).not.toContain("warning");
  expect(run.status).toBe(0);
  return { file, ...readHeap(file) };
}

/** By the names in the stack: allocations, bytes, live allocations and live bytes. */
export function figuresByStack(stacks: ReturnType<typeof readHeap>["stacks"], wanted = /./) {
  const rows = stacks.map(
    (it) => [it.stack.join(" "), [it.allocations, it.bytes, it.liveAllocations, it.liveBytes]] as const,
  );
  return Object.fromEntries(rows.filter(([names]) => wanted.test(names)));
}
