import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { SUMMARY_SIZE } from "../../../host/trace/chunk.js";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { compile } from "../../support/compile.js";
import { statusOf } from "../../support/process.js";
import { jsonLines, newTracePath, startTracepin, Started, tracepin, until } from "../../support/tracepin.js";
import { figuresByStack, readHeap, recordHeap } from "./support.js";

const THREADS = 4;
const ROUNDS = 5000;
let program: string;
let recorded: ReturnType<typeof recordHeap>;

beforeAll(() => {
  program = compile("heap/leaks.c", "gcc -O2 -g -pthread -fno-builtin");
  // The buffer is small, so threads must wait for room. The bound on the size keeps each chunk to a small part of the run.
  recorded = recordHeap([program, String(ROUNDS)], ["--buffer-size", "256K", "--max-size", "4M"]);
});

/** The frames in the program's own source. The C library's have other names in valgrind, which replaces some. */
const ownFrames = (frames: string[]) => frames.filter((frame) => frame.includes(" leaks.c:")).join(", ");

function leaksByValgrind() {
  const flags = ["--xml=yes", "--xml-fd=1", "--leak-check=full", "--undef-value-errors=no"];
  const { stdout, status } = spawnSync("valgrind", [...flags, program, String(ROUNDS)], { encoding: "utf8" });
  expect(status).toBe(0);
  const all = (text: string, tag: string) =>
    Array.from(text.matchAll(RegExp(`<${tag}>(.*?)</${tag}>`, "gs")), (it) => it[1]);
  return all(stdout, "error").map((error) => ({
    stack: ownFrames(
      all(error, "frame").map((it) => `${all(it, "fn")[0]} ${all(it, "file")[0]}:${all(it, "line")[0]}`),
    ),
    bytes: Number(all(error, "leakedbytes")[0]),
    blocks: Number(all(error, "leakedblocks")[0]),
  }));
}

test("the leaks of a threaded program have the same bytes and stacks as in valgrind", () => {
  const leaks = jsonLines(tracepin(["report", "--json", recorded.file]).stdout)
    // glibc keeps the stacks of threads that have ended, with a block each. Valgrind has it release them at exit.
    .filter(({ stack }) => !stack.includes("_dl_allocate_tls"))
    .flatMap(({ stack, paths }) =>
      paths.map(({ lines, liveBytes, liveAllocations }) => ({
        stack: ownFrames(lines.map((line, index) => `${stack[index]} ${basename(line ?? "")}`)),
        bytes: liveBytes,
        blocks: liveAllocations,
      })),
    )
    .filter(({ blocks }) => blocks > 0);
  const byStack = (a, b) => a.stack.localeCompare(b.stack);
  expect(leaks).toHaveLength(6);
  expect(leaks.sort(byStack)).toEqual(leaksByValgrind().sort(byStack));
});

test("blocks that pass between threads are all counted, and none is lost for want of room", () => {
  const traded = (first: string) => recorded.stacks.find(({ stack }) => stack.join(" ").startsWith(first));
  expect(recorded.info.lost).toBe(0);
  expect(traded("make_node trade")).toMatchObject({ allocations: THREADS * ROUNDS, liveAllocations: 0 });
  expect(traded("trade")).toMatchObject({ bytes: 6000 * ((THREADS * ROUNDS) / 2), liveAllocations: 0 });
  expect(figuresByStack(recorded.stacks)["make_node leak_node main"]).toEqual([1, 48, 1, 48]);
});

test("records that were dropped make no leak, and the report says so", async () => {
  const file = newTracePath();
  const target = await new Started([program, String(ROUNDS), "twice"]).printed("ready");
  const flags = ["--on-full", "drop", "--buffer-size", "64K"];
  const run = await startTracepin(["heap", "-o", file, ...flags, "-p", target.pid]).printed("tracing ");
  run.child.kill("SIGSTOP");
  await until(() => statusOf(run.pid, "State").startsWith("T"));
  target.send();
  await target.printed("again");
  run.child.kill("SIGCONT");
  target.send();
  expect((await run.ended).status).toBe(0);
  const { stacks, info } = readHeap(file);
  expect(info.lost).toBeGreaterThan(0);
  expect(stacks.filter(({ stack, liveBytes }) => stack.includes("trade") && liveBytes > 0)).toEqual([]);
  expect(tracepin(["report", file]).stderr).toContain("count as uncertain");
});

function withDamageAt(frame: number) {
  const whole = TraceFile.open(recorded.file);
  const { offset } = whole.chunks[whole.chunkAt(frame)];
  whole.close();
  const file = newTracePath();
  const bytes = readFileSync(recorded.file);
  bytes[offset + SUMMARY_SIZE] ^= 1;
  writeFileSync(file, bytes);
  return readHeap(file);
}

// Only a block from before the damage is uncertain, and the first chunk has nothing before it.
test.each([
  ["at the start", 0, { early: false, late: false }],
  ["in the middle", 0.5, { early: true, late: false }],
  ["at the end", 1, { early: true }],
])("a damaged chunk makes no leak: %s", (_, share, uncertain) => {
  const { stacks, info } = withDamageAt(Math.floor(share * (recorded.info.frames - 1)));
  expect(info.damage).toHaveLength(1);
  const traded = stacks.filter(({ stack }) => stack.includes("trade"));
  expect(traded.map(({ liveBytes }) => liveBytes)).toEqual([0, 0]);
  const isUncertain = (caller: string) =>
    stacks.some(({ stack, uncertainBytes }) => stack[1] === "leak_node" && stack[2] === caller && uncertainBytes > 0);
  expect({ early: isUncertain("work"), late: isUncertain("main") }).toMatchObject(uncertain);
});
