import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { Blocks, noBlock } from "../../../host/tools/heap/blocks.js";
import { ProcessHeap } from "../../../host/tools/heap/process-heap.js";
import { HeapTotals, Path } from "../../../host/tools/heap/totals.js";
import { compile } from "../../support/compile.js";
import { changedCode } from "../../support/process.js";
import { newTracePath, Started, startTracepin, tracepin } from "../../support/tracepin.js";
import { figuresByStack, readHeap, recordHeap } from "./support.js";

const MB = 2 ** 20;
const [FILLED, SPIKE] = [4000 * 1000, 8 * MB];
let shapes: ReturnType<typeof recordHeap>;

beforeAll(() => {
  shapes = recordHeap([compile("heap/shapes.c")]);
});

test("the peak is shared out among the stacks that held it", () => {
  expect(shapes.totals.peak.inUse).toBe(FILLED + SPIKE);
  const shares = Object.fromEntries(shapes.stacks.map(({ stack, peakBytes }) => [stack[0], peakBytes]));
  expect(shares).toEqual({ fill: FILLED, spike: SPIKE, afterwards: 0 });
});

test("held memory has the allocator's holes, and neither what it gave back nor the program's own mappings", () => {
  const { peak, heldAtEnd } = shapes.totals;
  expect(heldAtEnd - FILLED).toBeGreaterThan(0);
  expect(heldAtEnd - FILLED).toBeLessThan(MB / 4);
  // The large block has a mapping to itself, with a page more for its header.
  expect(peak.held - heldAtEnd).toBe(SPIKE + 4096);
});

test("a window gives what was in use at its end", () => {
  const { totals, file } = shapes;
  const during = readHeap(file, { to: totals.peak.time + 50e6 });
  expect(figuresByStack(during.stacks)).toEqual({
    "fill main": [4000, FILLED, 4000, FILLED],
    "spike main": [1, SPIKE, 1, SPIKE],
  });
});

test("the text gives leaks by line, fragmentation, sizes and lifetimes", () => {
  const { stdout } = tracepin(["report", shapes.file]);
  expect(stdout).toMatch(/^live at the end +400000 bytes .* in 400 blocks\n +held .*fragmentation 90\.\d%/m);
  expect(stdout).toMatch(/LIVE AT THE END\n.*400 blocks, of 4000 allocated\n +fill at \S*shapes\.c:19\n +main at /);
  expect(stdout).toMatch(/SIZES\n.*\n +1 KB +4001 .*\n +8 MB +1 /);
  expect(stdout).toMatch(/LIFETIMES\n[^]* \d+ s +3601 /);
  expect(shapes.stacks.find(({ stack }) => stack[0] === "spike").meanLifetime).toBeGreaterThan(110e6);
});

test("two traces are compared by stack", () => {
  const other = recordHeap([compile("heap/shapes.c", "gcc -O2 -g -DKEEP_ONE_IN=8")]);
  const { stdout } = tracepin(["report", shapes.file, other.file]);
  expect(stdout.split(/\n */).slice(1)).toEqual([expect.stringMatching(/^\+100000 +0 +0 +fill < main$/), ""]);
});

test("an attached run follows a plugin, a fork and an exec, and passes over older blocks", async () => {
  const plugin = compile("heap/plugin.cc", "g++ -O2 -g -shared -fPIC");
  const server = await new Started([compile("heap/server.c"), plugin]).printed("ready");
  const file = newTracePath();
  const run = await startTracepin(["heap", "-o", file, "--follow-forks", "-p", server.pid]).printed("tracing ");
  server.send();
  await server.printed("done");
  run.child.kill("SIGINT");
  expect((await run.ended).stderr).not.toContain("warning");
  expect(changedCode(server.pid)).toEqual([]);
  server.send();
  expect((await server.ended).status).toBe(0);

  const { stacks, totals } = readHeap(file);
  expect(figuresByStack(stacks, /^(in_|after_|grow|main)/)).toEqual({
    "grow main": [1, 5000, 1, 5000],
    "in_plugin plugin_work main": [2, 333, 2, 333],
    "in_parent main": [1, 111, 1, 111],
    "in_child main": [1, MB, 1, MB],
    "after_exec main": [1, MB + 1, 1, MB + 1],
  });
  // Two from before the run, and the child's copy of its parent's.
  expect(totals.unmatchedReleases).toBe(3);
  // The first child had ended before the second began.
  expect(totals.peak.inUse).toBeLessThan(2 * MB);
});

test("plugins that take turns at one address are each named for their own blocks, in a copy too", () => {
  const twin = (name: string, size: number) =>
    compile("heap/twin.c", `gcc -O2 -g -shared -fPIC -DNAME=${name} -DSIZE=${size}`, `${name}.so`);
  const [a, b] = [twin("in_a", 1), twin("in_b", 100)];
  const { file, stacks } = recordHeap([compile("heap/plugins.c"), a, b, a, a, b]);
  const expected = { "in_a plugin_work main": [3, 3, 3, 3], "in_b plugin_work main": [2, 200, 2, 200] };
  expect(figuresByStack(stacks, /^in_/)).toEqual(expected);
  const copy = newTracePath();
  tracepin(["export", file, "--format", "tpin", "-o", copy]);
  expect(figuresByStack(readHeap(copy).stacks, /^in_/)).toEqual(expected);
});

test("a program whose allocator cannot be found is refused", () => {
  const { status, stderr } = tracepin(["heap", "--", compile("heap/shapes.c", "gcc -static -s")]);
  expect(status).toBe(1);
  expect(stderr).toContain("no `malloc`");
});

test.each([
  ["its own address", [1016]],
  ["the inner call's", [1000]],
  ["both", [1016, 1016, 1000]],
])("a block with a header is released by %s, and its addresses can be used again", (_, addresses) => {
  const totals = new HeapTotals();
  const path = new Path(0, [], false);
  totals.paths.all.push(path);
  const heap = new ProcessHeap(totals, 0);
  const thread = heap.thread(1);
  const allocate = (address: number, size: number) => heap.allocate(thread, { address, size, time: 1, path: 0 }, 0);
  allocate(1000, 116);
  allocate(1016, 100);
  for (const address of addresses) heap.release(thread, address);
  allocate(1000, 8);
  allocate(1016, 5);
  heap.release(thread, 1000);
  heap.end();
  expect(path).toMatchObject({ allocations: 3, bytes: 113, liveAllocations: 1, liveBytes: 5 });
  expect([totals.unmatchedReleases, totals.peak.inUse]).toEqual([0, 100]);
});

test.each([
  ["just before its allocation is that block's", 30, { liveAllocations: 1 }, 0],
  ["well before an allocation is an older block's", 1000, { liveAllocations: 2 }, 1],
])("another thread's release that is stamped %s", (_, early, live, unmatched) => {
  const totals = new HeapTotals();
  const path = new Path(0, [], false);
  totals.paths.all.push(path);
  const heap = new ProcessHeap(totals, 0);
  const allocate = (address: number, time: number) =>
    heap.allocate(heap.thread(1), { address, size: 8, time: (totals.time = time), path: 0 }, time - 50);
  totals.time = 2000 - early;
  heap.release(heap.thread(2), 1000);
  allocate(1000, 2000);
  allocate(1016, 3000);
  heap.end();
  expect(path).toMatchObject({ allocations: 2, ...live });
  expect(totals.unmatchedReleases).toBe(unmatched);
});

test("the table of blocks agrees with a Map", () => {
  const address = fc.tuple(fc.nat(2), fc.integer({ min: 1, max: 100 })).map(([high, low]) => high * 2 ** 40 + low * 16);
  const property = fc.property(fc.array(address, { minLength: 500, maxLength: 1000 }), (addresses) => {
    const [blocks, sizes, taken] = [new Blocks(), new Map(), noBlock()];
    return addresses.every((address, size) => {
      if (blocks.take(address, taken)) return taken.size === sizes.get(address) && sizes.delete(address);
      blocks.add({ ...noBlock(), address, size });
      return !sizes.has(address) && !!sizes.set(address, size);
    });
  });
  expect(fc.check(property, { seed: 1, numRuns: 20 }).failed).toBe(false);
});
